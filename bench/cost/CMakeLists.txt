find_package(PkgConfig REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

perfcore_program(bench-echo SOURCES echo.cpp PRIVATE Boost::boost Threads::Threads)

perfcore_program(bench-cost
  SOURCES footprint.cpp large.cpp lateness.cpp main.cpp perf_stat.cpp reads.cpp region.cpp report.cpp rig.cpp scaling.cpp slowdown.cpp
    takeover.cpp
  PRIVATE perfcore_client perfcore_test_daemon PkgConfig::hiredis Threads::Threads)
add_dependencies(bench-cost bench-echo perfcore)

# These two rows time nothing, so they are tests as well. A sanitizer's own memory would drown ours.
if(NOT PERFCORE_SANITIZE)
  add_test(NAME bench-footprint COMMAND bench-cost wake-ups memory)
endif()
