perfcore_test(monitor
  SOURCES estimator_test.cpp export_test.cpp layout_test.cpp prometheus_test.cpp top_test.cpp
  PRIVATE perfcore_cli perfcore_test_daemon)
add_dependencies(test-monitor perfcore)
