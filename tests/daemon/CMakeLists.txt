perfcore_test(daemon
  SOURCES configuration_test.cpp examples_test.cpp lifetime_test.cpp publish_test.cpp qemu_test.cpp read_test.cpp
          rpc_test.cpp
  PRIVATE perfcore_test_daemon)
add_dependencies(test-daemon perfcore)
