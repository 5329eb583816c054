perfcore_test(intel_uncore
  SOURCES driver_test.cpp model_test.cpp
  PRIVATE perfcore_drivers perfcore_emulator perfcore_test_daemon)
