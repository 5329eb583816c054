# perfcore_add_plugin(NAME SOURCES ... [TABLES ...]) builds the plug-in NAME.so.
# Each table, such as events.toml, is compiled in: "events.toml.hpp" has a function events_toml() that parses it.
function(perfcore_add_plugin name)
  cmake_parse_arguments(ARG "" "" "SOURCES;TABLES" ${ARGN})
  add_library(${name} MODULE ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE perfcore::plugin)
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}-tables)
  set_target_properties(${name} PROPERTIES PREFIX "")

  foreach(table IN LISTS ARG_TABLES)
    get_filename_component(path ${table} ABSOLUTE)
    get_filename_component(file ${table} NAME)
    string(MAKE_C_IDENTIFIER ${file} function)
    file(READ ${path} text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(CONFIGURE OUTPUT ${name}-tables/${file}.hpp @ONLY CONTENT "#pragma once
#include <perfcore/plugin.hpp>
static inline perfcore::Setting @function@() { return perfcore::data::parse_toml(R\"toml(@text@)toml\", \"@file@\"); }
")
  endforeach()
endfunction()
