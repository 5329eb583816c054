# Helpers that give every target the same warnings and include root.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "Release flags" FORCE)
endif()

option(PERFCORE_WERROR "Treat warnings as errors" OFF)

function(perfcore_configure target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  # Designated initialisers leave members at their defaults on purpose, and GCC 12 reports overlaps that
  # cannot happen in std::string's operator+ (GCC bug 105329). In a unity build GCC takes each source for
  # a header, and then objects to a lambda in a coroutine. Clang objects to what libstdc++ 12's stable_sort calls.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wold-style-cast -Wnon-virtual-dtor
    -Woverloaded-virtual -Wformat=2 -Wimplicit-fallthrough -Wno-missing-field-initializers
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-subobject-linkage>" $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>
    $<$<BOOL:${PERFCORE_WERROR}>:-Werror>)
endfunction()

# perfcore_library(NAME [FOLDERS ...] [SOURCES ...] [PUBLIC ...] [PRIVATE ...]) takes every source of those folders.
function(perfcore_library target)
  cmake_parse_arguments(ARG "" "" "FOLDERS;SOURCES;PUBLIC;PRIVATE" ${ARGN})
  foreach(folder IN LISTS ARG_FOLDERS)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(APPEND ARG_SOURCES ${sources})
  endforeach()
  add_library(${target} STATIC ${ARG_SOURCES})
  target_link_libraries(${target} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  perfcore_configure(${target})
endfunction()

# perfcore_program(NAME SOURCES ... [PRIVATE ...])
function(perfcore_program target)
  cmake_parse_arguments(ARG "" "" "SOURCES;PRIVATE" ${ARGN})
  add_executable(${target} ${ARG_SOURCES})
  target_link_libraries(${target} PRIVATE ${ARG_PRIVATE})
  perfcore_configure(${target})
endfunction()
