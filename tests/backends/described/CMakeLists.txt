perfcore_test(described
  SOURCES counting_test.cpp format_test.cpp property_test.cpp registers_test.cpp tutorial_test.cpp
  PRIVATE perfcore_description perfcore_drivers perfcore_emulator perfcore_test_daemon)
