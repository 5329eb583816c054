add_subdirectory(host)
add_subdirectory(thunderx2)
