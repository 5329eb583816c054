perfcore_program(bench-multiplexing
  SOURCES multiplexing.cpp replay.cpp trace.cpp
  PRIVATE perfcore_service CLI11::CLI11)
target_compile_definitions(bench-multiplexing PRIVATE PERFCORE_TRACE_DIR="${CMAKE_CURRENT_SOURCE_DIR}/traces")

add_test(NAME bench-multiplexing COMMAND bench-multiplexing)

if(BUILD_TESTING)
  add_subdirectory(cost)
endif()
