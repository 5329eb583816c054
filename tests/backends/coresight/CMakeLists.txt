perfcore_test(coresight
  SOURCES bus_test.cpp generic_test.cpp grace_test.cpp
  PRIVATE perfcore_drivers perfcore_emulator perfcore_test_daemon)
