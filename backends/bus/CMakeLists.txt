perfcore_library(perfcore_bus SOURCES mmio.cpp PUBLIC perfcore_base)
