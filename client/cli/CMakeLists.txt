find_package(PkgConfig REQUIRED)
pkg_check_modules(ncursesw REQUIRED ncursesw)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)
find_package(ZLIB REQUIRED)

# A library of its own keeps the macros of curses.h out of a unity build of the rest.
perfcore_library(perfcore_terminal FOLDERS terminal PRIVATE perfcore_base ${ncursesw_LINK_LIBRARIES})

perfcore_library(perfcore_http FOLDERS http PRIVATE perfcore_base Boost::boost PkgConfig::prometheus Threads::Threads ZLIB::ZLIB)

perfcore_library(perfcore_cli
  FOLDERS common counting exec export import inspect stat top
  SOURCES options.cpp
  PUBLIC perfcore_base perfcore_client perfcore_events perfcore_metrics
  PRIVATE perfcore_data perfcore_http perfcore_proto perfcore_terminal CLI11::CLI11 PkgConfig::prometheus Threads::Threads)
target_compile_definitions(perfcore_cli PRIVATE PERFCORE_VERSION="${PROJECT_VERSION}")

perfcore_program(perfcore SOURCES main.cpp PRIVATE perfcore_cli)
