perfcore_test(thunderx2
  SOURCES counting_test.cpp registers_test.cpp
  PRIVATE perfcore_drivers perfcore_emulator perfcore_test_daemon)
