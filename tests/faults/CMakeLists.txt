perfcore_test(faults SOURCES device_test.cpp hotplug_test.cpp registers_test.cpp PRIVATE perfcore_test_daemon)
target_sources(test-policy-in-process PRIVATE host_hotplug_test.cpp)
