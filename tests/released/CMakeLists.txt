# The released example sees only the released headers. Outside a unity build, clang-tidy leaves it alone.
add_executable(released-count 0.1.0/count.cpp)
target_include_directories(released-count PRIVATE 0.1.0/include)
target_link_libraries(released-count PRIVATE perfcore_shared)
set_target_properties(released-count PROPERTIES UNITY_BUILD OFF)

add_test(NAME released COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/released_test.py)
set_tests_properties(released PROPERTIES ENVIRONMENT PERFCORE_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} TIMEOUT 300)
