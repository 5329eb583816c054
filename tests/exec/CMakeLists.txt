perfcore_test(exec
  SOURCES acceptance_test.cpp command_test.cpp encoding_test.cpp kernel_pmu_test.cpp protocol_test.cpp traps_test.cpp
  PRIVATE perfcore_cli perfcore_service perfcore_test_daemon)
add_dependencies(test-exec example-count perfcore)
