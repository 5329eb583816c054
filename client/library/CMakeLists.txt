perfcore_library(perfcore_client
  SOURCES client.cpp connection.cpp
  PRIVATE perfcore_base perfcore_proto)
target_include_directories(perfcore_client PUBLIC ../include ${PROJECT_SOURCE_DIR}/proto/include)
