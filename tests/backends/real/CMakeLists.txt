perfcore_test(real
  SOURCES advice_test.cpp buses_test.cpp daemon_test.cpp ownership_test.cpp spr_test.cpp
  PRIVATE perfcore_service perfcore_test_daemon)
