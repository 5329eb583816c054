add_subdirectory(coresight)
add_subdirectory(host)
add_subdirectory(power)
add_subdirectory(thunderx2)
