find_package(Catch2 REQUIRED)
# Catch2's macros use __COUNTER__, which Clang calls an extension.
target_compile_options(Catch2::Catch2WithMain INTERFACE $<$<CXX_COMPILER_ID:Clang>:-Wno-c2y-extensions>)

# Tests are built unoptimised and without sanitizers, which halves the build; the code that they test is not.
add_compile_options(-O0 $<$<BOOL:${PERFCORE_SANITIZE}>:-fno-sanitize=all>)

add_compile_definitions(PERFCORE_SANITIZED=$<BOOL:${PERFCORE_SANITIZE}>)

# perfcore_test(NAME FOLDERS ... [PRIVATE ...] [RUNS ...]) builds build/bin/test-NAME from every source of those
# folders, or from SOURCES. RUNS lists the programs that its tests start.
function(perfcore_test name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;SOURCES;PRIVATE;RUNS" ${ARGN})
  foreach(folder IN LISTS ARG_FOLDERS)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(APPEND ARG_SOURCES ${sources})
  endforeach()
  perfcore_program(test-${name} SOURCES ${ARG_SOURCES} PRIVATE ${ARG_PRIVATE} perfcore_base Catch2::Catch2WithMain)
  target_compile_definitions(test-${name} PRIVATE
    PERFCORE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PERFCORE_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  add_dependencies(test-${name} perfcore_base ${ARG_RUNS})
  add_test(NAME ${name} COMMAND test-${name} --warn NoAssertions)
  if(NOT PERFCORE_SANITIZE)  # where ctest's own 25 minutes apply
    set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  endif()
endfunction()

perfcore_library(perfcore_test_daemon FOLDERS support PUBLIC perfcore_base nlohmann_json::nlohmann_json)
target_compile_definitions(perfcore_test_daemon PRIVATE PERFCORE_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(perfcore_test_daemon perfcored)

perfcore_test(core FOLDERS base core PRIVATE perfcore_core)
perfcore_test(faults FOLDERS core/faults PRIVATE perfcore_test_daemon)
perfcore_test(model FOLDERS core/model PRIVATE perfcore_test_daemon)
perfcore_test(model-properties FOLDERS core/model/properties PRIVATE perfcore_test_daemon)
perfcore_test(policy FOLDERS core/policy PRIVATE perfcore_test_daemon)
# These test what a socket cannot reach (shutdown, a fake kernel), or would make too slow.
perfcore_test(policy-in-process FOLDERS core/policy/in_process PRIVATE perfcore_service)

perfcore_test(contract FOLDERS backends/contract PRIVATE perfcore_service)
perfcore_loads_plugins(test-contract)
perfcore_test(drivers
  FOLDERS backends/coresight backends/cxl backends/described backends/intel_uncore backends/power
  PRIVATE perfcore_description perfcore_drivers perfcore_emulator perfcore_test_daemon)
perfcore_test(thunderx2 FOLDERS backends/thunderx2 PRIVATE perfcore_core perfcore_drivers perfcore_emulator perfcore_test_daemon)
perfcore_test(host
  FOLDERS backends/discovery backends/host
  PRIVATE perfcore_discovery perfcore_drivers perfcore_emulator perfcore_host)
perfcore_test(real FOLDERS backends/real PRIVATE perfcore_service perfcore_test_daemon)

perfcore_test(proto FOLDERS proto proto/events PRIVATE perfcore_events perfcore_proto)

perfcore_test(daemon FOLDERS daemon PRIVATE perfcore_test_daemon RUNS perfcore)
perfcore_test(bring-up FOLDERS daemon/bring_up PRIVATE perfcore_test_daemon RUNS mailbox perfcore)
target_compile_definitions(test-bring-up PRIVATE PERFCORE_PLUGIN_FILE="$<TARGET_FILE:mailbox>")
perfcore_test(access FOLDERS daemon/access PRIVATE perfcore_service perfcore_test_daemon RUNS perfcore)

perfcore_test(takeover FOLDERS daemon/takeover PRIVATE perfcore_client perfcore_service perfcore_test_daemon RUNS perfcore)

perfcore_test(client
  FOLDERS client client/export client/top
  PRIVATE perfcore_cli perfcore_host perfcore_test_daemon
  RUNS perfcore test-hybrid-kernel test-library-example test-region-example test-workload)
set_tests_properties(client PROPERTIES COST 1)  # It is the longest by far, so it starts first.
perfcore_test(exec
  FOLDERS client/exec
  PRIVATE perfcore_cli perfcore_service perfcore_test_daemon
  RUNS example-count perfcore test-no-perf-events test-papi-core-pmu test-workload)

perfcore_test(names FOLDERS names PRIVATE perfcore_client perfcore_service perfcore_test_daemon RUNS perfcore test-hybrid-kernel)

perfcore_program(test-workload SOURCES client/programs/workload.cpp PRIVATE Threads::Threads)
target_link_options(test-workload PRIVATE -fno-sanitize=all)  # whose runtime makes system calls of its own
perfcore_program(test-no-perf-events SOURCES client/programs/no_perf_events.cpp)
target_link_options(test-no-perf-events PRIVATE -fno-sanitize=all)

function(perfcore_test_preload target source)
  add_library(${target} MODULE ${source})
  perfcore_configure(${target})
  target_link_options(${target} PRIVATE -fno-sanitize=all)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endfunction()
perfcore_test_preload(test-hybrid-kernel client/programs/hybrid_kernel.cpp)
perfcore_test_preload(test-papi-core-pmu client/programs/papi_core_pmu.cpp)
target_include_directories(test-papi-core-pmu SYSTEM PRIVATE ${LIBPFM_INCLUDE_DIR})

# The manual's examples are built from the manual.
set(manual ${PROJECT_SOURCE_DIR}/docs/library.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} text)
foreach(example region library)
  string(REGEX MATCH "```cpp\n([^`]*)```(.*)" _ "${text}")
  file(GENERATE OUTPUT ${example}_example.cpp CONTENT "${CMAKE_MATCH_1}")
  set(text "${CMAKE_MATCH_2}")
  perfcore_program(test-${example}-example SOURCES ${CMAKE_CURRENT_BINARY_DIR}/${example}_example.cpp PRIVATE perfcore_client)
endforeach()

perfcore_test(system FOLDERS system PRIVATE perfcore_client perfcore_system perfcore_test_daemon RUNS perfcore)

# It touches real registers, so it is no ctest: scripts/test-qemu runs it in a guest.
perfcore_program(test-in-guest SOURCES qemu/in_guest.cpp PRIVATE perfcore_data perfcore_host perfcore_real Catch2::Catch2WithMain)

perfcore_program(test-known-loop SOURCES qemu/arm64/known_loop.cpp PRIVATE perfcore_client fmt::fmt)

add_subdirectory(fuzz)
add_subdirectory(released)
