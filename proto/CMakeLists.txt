add_subdirectory(events)

perfcore_library(perfcore_proto
  FOLDERS .
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json simdjson::simdjson)
target_include_directories(perfcore_proto PUBLIC include)
