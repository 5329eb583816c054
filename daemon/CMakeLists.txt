# libpfm4 is loaded at run time. Its header has its own perf_event_attr, and must not meet Linux's in a unity build.
find_path(LIBPFM_INCLUDE_DIR perfmon/pfmlib_perf_event.h REQUIRED)
perfcore_library(perfcore_names FOLDERS names PUBLIC perfcore_events PRIVATE perfcore_data spdlog::spdlog ${CMAKE_DL_LIBS})
target_include_directories(perfcore_names SYSTEM PRIVATE ${LIBPFM_INCLUDE_DIR})

add_subdirectory(plugins)

# Everything but the event loop, so that tests can also run it in their own process, on a fake kernel.
perfcore_library(perfcore_service
  FOLDERS access config emulation plugins rpc service session takeover
  PUBLIC perfcore_core perfcore_drivers perfcore_emulator perfcore_host perfcore_names perfcore_plugin perfcore_proto perfcore_real spdlog::spdlog
  PRIVATE perfcore_description ${CMAKE_DL_LIBS})
target_compile_definitions(perfcore_service PUBLIC PERFCORE_VERSION="${PROJECT_VERSION}")

perfcore_program(perfcored
  SOURCES daemon.cpp main.cpp real_clock.cpp server.cpp socket_file.cpp start.cpp succession.cpp
  PRIVATE perfcore_discovery perfcore_service Boost::boost CLI11::CLI11 Threads::Threads)
perfcore_loads_plugins(perfcored)

add_subdirectory(system)
