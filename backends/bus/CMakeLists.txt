perfcore_library(perfcore_bus SOURCES faults.cpp mmio.cpp PUBLIC perfcore_base)
