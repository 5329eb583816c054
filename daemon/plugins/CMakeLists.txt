# These are <perfcore/plugin.hpp> and all that it includes. A plug-in is built for exactly their contents, so its
# version has their hash.
set(plugin_headers
  base/cgroup.hpp base/clock.hpp base/data/toml_file.hpp base/error.hpp base/event_code.hpp base/file_descriptor.hpp
  base/interrupt.hpp base/machine.hpp base/ref.hpp base/settings.hpp base/units.hpp
  core/driver/basic_pmu.hpp core/driver/control.hpp core/driver/independent_counters.hpp core/driver/metered.hpp
  core/driver/mmio.hpp core/driver/named_pmu.hpp core/driver/numbered.hpp core/driver/pmu.hpp core/driver/probe.hpp
  core/driver/shared_write_log.hpp core/driver/write_budget.hpp core/driver/write_limit.hpp core/driver/write_meter.hpp
  emulator/activity.hpp emulator/flow.hpp emulator/machine.hpp emulator/model.hpp emulator/outage.hpp
  proto/events/catalog.hpp proto/events/event_table.hpp)
set_property(GLOBAL PROPERTY perfcore_plugin_headers ${plugin_headers})

set(hashes "")
foreach(header IN LISTS plugin_headers ITEMS daemon/plugins/include/perfcore/plugin.hpp)
  file(SHA256 ${PROJECT_SOURCE_DIR}/${header} hash)
  string(APPEND hashes ${hash})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
endforeach()
string(SHA256 hash ${hashes})
string(SUBSTRING ${hash} 0 8 hash)
file(CONFIGURE OUTPUT include/perfcore/plugin_version.hpp @ONLY
  CONTENT "#pragma once\n\n#define PERFCORE_PLUGIN_VERSION \"@PROJECT_VERSION@+@hash@\"\n")

# Within this project, a plug-in is built against this. The installed one has the same name.
add_library(perfcore_plugin INTERFACE)
add_library(perfcore::plugin ALIAS perfcore_plugin)
target_include_directories(perfcore_plugin INTERFACE include ${CMAKE_CURRENT_BINARY_DIR}/include ${PROJECT_SOURCE_DIR})
target_link_libraries(perfcore_plugin INTERFACE Boost::boost fmt::fmt)
include(add_plugin.cmake)

# A plug-in finds the functions that it calls in the program that loads it.
function(perfcore_loads_plugins target)
  target_link_options(${target} PRIVATE "LINKER:--export-dynamic-symbol=_Z*8perfcore*")
endfunction()
