add_subdirectory(library)
add_subdirectory(metrics)
add_subdirectory(cli)
add_subdirectory(preload)
