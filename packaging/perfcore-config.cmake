include("${CMAKE_CURRENT_LIST_DIR}/perfcore-targets.cmake")
