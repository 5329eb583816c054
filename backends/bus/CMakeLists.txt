perfcore_library(perfcore_bus SOURCES faults.cpp kernel_holder.cpp mmio.cpp PUBLIC perfcore_base)
