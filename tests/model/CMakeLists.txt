perfcore_test(model
  SOURCES conformance_test.cpp inherit_test.cpp sampling_test.cpp subscription_test.cpp task_test.cpp
  PRIVATE perfcore_test_daemon)

perfcore_test(model-properties
  SOURCES properties/oracle.cpp properties/player.cpp properties/property_test.cpp properties/script.cpp
  PRIVATE perfcore_test_daemon)
