option(PERFCORE_FUZZ "Build the libFuzzer programs, as scripts/fuzz does" OFF)
if(PERFCORE_FUZZ)
  add_compile_options(-O1)
endif()

perfcore_library(perfcore_fuzz_parsers
  SOURCES events.cpp firmware.cpp
  PRIVATE perfcore_data perfcore_discovery perfcore_events)
perfcore_library(perfcore_fuzz_service
  SOURCES direct.cpp files.cpp local_daemon.cpp requests.cpp sequences.cpp
  PUBLIC perfcore_service nlohmann_json::nlohmann_json)

perfcore_test(fuzz
  SOURCES files_test.cpp replay_test.cpp
  PRIVATE perfcore_fuzz_parsers perfcore_fuzz_service)

function(perfcore_fuzzers library)
  foreach(target IN LISTS ARGN)
    perfcore_program(fuzz-${target} SOURCES libfuzzer.cpp PRIVATE ${library})
    target_compile_definitions(fuzz-${target} PRIVATE PERFCORE_FUZZ_TARGET=${target})
    target_link_options(fuzz-${target} PRIVATE -fsanitize=fuzzer)
  endforeach()
endfunction()

if(PERFCORE_FUZZ)
  perfcore_fuzzers(perfcore_fuzz_parsers apmt capabilities events)
  perfcore_fuzzers(perfcore_fuzz_service configuration descriptions direct requests sequences)
endif()
