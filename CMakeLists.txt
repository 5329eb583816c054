cmake_minimum_required(VERSION 3.22)
project(perfcored VERSION 0.1.0 LANGUAGES CXX)

# Older compilers lack parts of C++20 that the code uses.
set(oldest_GNU 12)
set(oldest_Clang 16)
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS "${oldest_${CMAKE_CXX_COMPILER_ID}}")
  message(FATAL_ERROR "perfcored needs GCC ${oldest_GNU} or Clang ${oldest_Clang}, or later, and ${CMAKE_CXX_COMPILER} "
    "is version ${CMAKE_CXX_COMPILER_VERSION}. Name another in CXX, and configure a new build folder.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition)  # or position-independent code could inline none of its functions
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(Boost 1.74 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)

option(PERFCORE_SANITIZE "Build with ASan and UBSan, whose first finding ends the program" OFF)
if(PERFCORE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(PERFCORE_SANITIZED _GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/targets.cmake)
include(CTest)

add_subdirectory(base)
add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(backends)
add_subdirectory(emulator)
add_subdirectory(daemon)
add_subdirectory(client)
add_subdirectory(bench)
add_subdirectory(examples)
add_subdirectory(packaging)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
