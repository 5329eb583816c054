perfcore_library(perfcore_cli
  SOURCES arguments.cpp daemon.cpp describe.cpp describe_metrics.cpp doctor.cpp flags.cpp options.cpp
          live/feed.cpp live/options.cpp
          stat/breakdown.cpp stat/counters.cpp stat/meter.cpp stat/metrics.cpp stat/options.cpp stat/plan.cpp
          stat/printer.cpp stat/repeat.cpp stat/report.cpp stat/row.cpp stat/run.cpp stat/selection.cpp
          stat/vigil.cpp stat/workload.cpp
  PUBLIC perfcore_base perfcore_client perfcore_events perfcore_metrics
  PRIVATE perfcore_proto CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(perfcore_cli PRIVATE PERFCORE_VERSION="${PROJECT_VERSION}")
add_subdirectory(exec)
add_subdirectory(export)
add_subdirectory(top)

perfcore_program(perfcore SOURCES main.cpp PRIVATE perfcore_cli)
