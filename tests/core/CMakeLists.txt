perfcore_test(core
  SOURCES base/clock_test.cpp base/text_test.cpp matching_test.cpp tally_test.cpp write_budget_test.cpp
  PRIVATE perfcore_core)
