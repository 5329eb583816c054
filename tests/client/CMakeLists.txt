perfcore_test(client
  SOURCES connection_test.cpp describe_test.cpp metrics_test.cpp options_test.cpp plan_test.cpp report_test.cpp
          row_test.cpp
  PRIVATE perfcore_cli perfcore_host nlohmann_json::nlohmann_json Threads::Threads)

perfcore_program(test-workload SOURCES workload.cpp PRIVATE Threads::Threads)
target_link_options(test-workload PRIVATE -fno-sanitize=all)  # whose runtime makes system calls of its own

# The manual's example is built from the manual.
set(manual ${PROJECT_SOURCE_DIR}/docs/library.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} text)
string(REGEX MATCH "```cpp\n([^`]*)```" _ "${text}")
file(GENERATE OUTPUT library_example.cpp CONTENT "${CMAKE_MATCH_1}")
perfcore_program(test-library-example SOURCES ${CMAKE_CURRENT_BINARY_DIR}/library_example.cpp
  PRIVATE perfcore_client)

perfcore_test(end-to-end
  SOURCES doctor_test.cpp emulated_test.cpp host_test.cpp library_test.cpp modes_test.cpp page_test.cpp
          private_daemon_test.cpp spelling_test.cpp stat_metrics_test.cpp
  PRIVATE perfcore_client perfcore_test_daemon Threads::Threads)
add_dependencies(test-end-to-end perfcore perfcored test-library-example test-workload)
