perfcore_library(perfcore_base FOLDERS . PUBLIC fmt::fmt)
add_subdirectory(data)
