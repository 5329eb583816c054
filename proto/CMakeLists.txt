add_subdirectory(events)

perfcore_library(perfcore_proto
  SOURCES counts_text.cpp decoder.cpp json.cpp plain_answer.cpp
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json simdjson::simdjson)
target_include_directories(perfcore_proto PUBLIC include)
