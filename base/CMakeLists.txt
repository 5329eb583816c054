perfcore_library(perfcore_base FOLDERS . PUBLIC Boost::boost fmt::fmt)
add_subdirectory(data)
