perfcore_test(model
  SOURCES conformance_test.cpp inherit_test.cpp sampling_test.cpp subscription_test.cpp task_test.cpp
  PRIVATE perfcore_test_daemon)
