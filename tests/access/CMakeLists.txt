perfcore_test(access
  SOURCES grants_test.cpp limits_test.cpp load_test.cpp namespaces_test.cpp tasks_test.cpp users.cpp
  PRIVATE perfcore_service perfcore_test_daemon)
add_dependencies(test-access perfcore)
