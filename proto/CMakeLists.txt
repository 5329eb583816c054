add_subdirectory(events)

perfcore_library(perfcore_proto
  SOURCES json.cpp
  PUBLIC nlohmann_json::nlohmann_json)
target_include_directories(perfcore_proto PUBLIC include)
