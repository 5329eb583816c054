perfcore_test(core
  SOURCES base/clock_test.cpp base/text_test.cpp matching_test.cpp totals_test.cpp write_budget_test.cpp
  PRIVATE perfcore_core)
