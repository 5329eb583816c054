perfcore_library(perfcore_emulator
  FOLDERS . models models/coresight models/cxl models/described models/intel_uncore models/power qemu
  PUBLIC perfcore_bus
  PRIVATE perfcore_description)
