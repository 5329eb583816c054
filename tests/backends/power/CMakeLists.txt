perfcore_test(power
  SOURCES counting_test.cpp model_test.cpp rules_test.cpp vectors_test.cpp
  PRIVATE perfcore_drivers perfcore_emulator perfcore_test_daemon)
