perfcore_library(perfcore_real
  SOURCES claim.cpp config_space.cpp cpu_files.cpp door.cpp iomem.cpp mapping.cpp ownership.cpp pci_function.cpp
          processes.cpp real_buses.cpp uio.cpp window.cpp write_log_file.cpp
  PUBLIC perfcore_bus perfcore_core perfcore_events)
