perfcore_library(perfcore_client
  SOURCES library/client.cpp library/connection.cpp
  PRIVATE perfcore_base perfcore_proto)
target_include_directories(perfcore_client PUBLIC include ${PROJECT_SOURCE_DIR}/proto/include)

perfcore_library(perfcore_cli
  SOURCES cli/daemon.cpp cli/describe.cpp cli/options.cpp
          cli/stat/counters.cpp cli/stat/meter.cpp cli/stat/metrics.cpp cli/stat/plan.cpp cli/stat/printer.cpp
          cli/stat/report.cpp cli/stat/row.cpp cli/stat/run.cpp cli/stat/selection.cpp cli/stat/workload.cpp
  PUBLIC perfcore_base perfcore_client perfcore_events
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(perfcore_cli PRIVATE PERFCORE_VERSION="${PROJECT_VERSION}")

perfcore_program(perfcore SOURCES cli/main.cpp PRIVATE perfcore_cli)
