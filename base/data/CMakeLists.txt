# The shipped machines, descriptions, tables and errata are compiled in, so the programs need no files beside them.
file(GLOB_RECURSE shipped CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/config
  ${PROJECT_SOURCE_DIR}/config/errata.toml
  ${PROJECT_SOURCE_DIR}/config/kernel_drivers.toml
  ${PROJECT_SOURCE_DIR}/config/libpfm4.toml
  ${PROJECT_SOURCE_DIR}/config/descriptions/*.toml
  ${PROJECT_SOURCE_DIR}/config/events/*.toml
  ${PROJECT_SOURCE_DIR}/config/machines/*.toml
  ${PROJECT_SOURCE_DIR}/config/metrics/*.toml)
set(entries "")
foreach(name IN LISTS shipped)
  file(READ ${PROJECT_SOURCE_DIR}/config/${name} text)
  string(APPEND entries "{\"${name}\", R\"toml(${text})toml\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/config/${name})
endforeach()
file(CONFIGURE OUTPUT shipped_files.inc CONTENT "@entries@" @ONLY)

perfcore_library(perfcore_data FOLDERS . PUBLIC perfcore_base PRIVATE tomlplusplus::tomlplusplus)
target_include_directories(perfcore_data PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
