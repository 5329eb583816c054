perfcore_test(system
  SOURCES crash_test.cpp log_test.cpp privileges_test.cpp supervisor_test.cpp
  PRIVATE perfcore_client perfcore_system perfcore_test_daemon)
add_dependencies(test-system perfcore)
