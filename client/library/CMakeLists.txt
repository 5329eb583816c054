perfcore_library(perfcore_client
  FOLDERS .
  PRIVATE perfcore_base perfcore_proto)
target_include_directories(perfcore_client PUBLIC ../include ${PROJECT_SOURCE_DIR}/proto/include)
add_library(perfcore::client ALIAS perfcore_client)

# What is installed: the same objects, with the project's other libraries inside and hidden.
add_library(perfcore_shared SHARED $<TARGET_OBJECTS:perfcore_client>)
target_link_libraries(perfcore_shared PRIVATE perfcore_base perfcore_proto)
target_link_options(perfcore_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_features(perfcore_shared INTERFACE cxx_std_20)
set_target_properties(perfcore_shared PROPERTIES
  OUTPUT_NAME perfcore EXPORT_NAME client LINKER_LANGUAGE CXX LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
