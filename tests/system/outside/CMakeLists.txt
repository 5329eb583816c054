# A project that knows perfcored only as installed. scripts/test-install builds it.
cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES CXX)

find_package(perfcore 0.1 REQUIRED)
add_executable(read-counter read_counter.cpp)
target_link_libraries(read-counter PRIVATE perfcore::client)
