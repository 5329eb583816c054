perfcore_test(client
  SOURCES connection_test.cpp describe_test.cpp options_test.cpp plan_test.cpp report_test.cpp row_test.cpp
  PRIVATE perfcore_cli nlohmann_json::nlohmann_json Threads::Threads)
