# It is loaded into other people's programs, so it needs only the C library and exports only its hooks.
add_library(perfcore_preload MODULE broker_call.cpp hooks.cpp)
perfcore_configure(perfcore_preload)

# A sanitizer's runtime cannot be brought into a program that was built without it.
target_compile_options(perfcore_preload PRIVATE -fno-sanitize=all -fno-exceptions -fno-rtti -U_FORTIFY_SOURCE)
target_link_options(perfcore_preload PRIVATE
  -fno-sanitize=all LINKER:--as-needed LINKER:-z,defs LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(perfcore_preload PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(perfcore_preload PROPERTIES
  OUTPUT_NAME perfcore-preload
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/perfcore
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(perfcore perfcore_preload)
