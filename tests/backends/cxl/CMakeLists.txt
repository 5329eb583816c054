perfcore_test(cxl
  SOURCES counting_test.cpp events_test.cpp overflow_test.cpp registers_test.cpp
  PRIVATE perfcore_drivers perfcore_emulator perfcore_test_daemon)
