perfcore_test(policy
  SOURCES erratum_test.cpp mux_test.cpp reload_test.cpp sharing_test.cpp status_test.cpp write_limit_test.cpp
  PRIVATE perfcore_test_daemon)

# What a socket cannot reach (shutdown, a fake kernel), or would make too slow.
perfcore_test(policy-in-process
  SOURCES budget_test.cpp fairness_test.cpp findings_test.cpp host_test.cpp kernel_mux_test.cpp known_driver_test.cpp property_test.cpp
  PRIVATE perfcore_service)
