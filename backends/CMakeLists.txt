perfcore_library(perfcore_bus FOLDERS bus PUBLIC perfcore_driver)
perfcore_library(perfcore_real FOLDERS real PUBLIC perfcore_bus)
perfcore_library(perfcore_host FOLDERS host PUBLIC perfcore_driver Threads::Threads PRIVATE perfcore_data)

# The format of descriptions and its parser, which the driver and the emulator's model share.
perfcore_library(perfcore_description FOLDERS described/description PUBLIC perfcore_events PRIVATE perfcore_data)

perfcore_library(perfcore_drivers
  FOLDERS . coresight cxl described emu_cpu intel_uncore power software thunderx2
  PUBLIC perfcore_bus perfcore_data
  PRIVATE perfcore_description)
perfcore_library(perfcore_discovery FOLDERS discovery PUBLIC perfcore_base PRIVATE perfcore_description perfcore_drivers perfcore_host)
