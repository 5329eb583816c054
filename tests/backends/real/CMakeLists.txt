perfcore_test(real
  SOURCES buses_test.cpp daemon_test.cpp ownership_test.cpp spr_test.cpp
  PRIVATE perfcore_service perfcore_test_daemon)
