find_package(Catch2 REQUIRED)
# Catch2's macros use __COUNTER__, which Clang calls an extension.
target_compile_options(Catch2::Catch2WithMain INTERFACE $<$<CXX_COMPILER_ID:Clang>:-Wno-c2y-extensions>)

# Tests are built unoptimised and without sanitizers, which halves the build; the code that they test is not.
add_compile_options(-O0 $<$<BOOL:${PERFCORE_SANITIZE}>:-fno-sanitize=all>)

# perfcore_test(NAME SOURCES ... [PRIVATE ...]) builds build/bin/test-NAME.
function(perfcore_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PRIVATE" ${ARGN})
  perfcore_program(test-${name} SOURCES ${ARG_SOURCES} PRIVATE ${ARG_PRIVATE} perfcore_base Catch2::Catch2WithMain)
  target_compile_definitions(test-${name} PRIVATE
    PERFCORE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PERFCORE_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  add_test(NAME ${name} COMMAND test-${name} --warn NoAssertions)
  if(NOT PERFCORE_SANITIZE)  # where ctest's own 25 minutes apply
    set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  endif()
endfunction()

add_subdirectory(support)
add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(backends)
add_subdirectory(daemon)
add_subdirectory(client)
add_subdirectory(model)
add_subdirectory(policy)
add_subdirectory(faults)
add_subdirectory(access)
add_subdirectory(system)
add_subdirectory(exec)
add_subdirectory(monitor)
add_subdirectory(qemu)
add_subdirectory(fuzz)
add_subdirectory(released)
