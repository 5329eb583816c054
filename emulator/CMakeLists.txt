perfcore_library(perfcore_emulator
  SOURCES machine.cpp model.cpp outage.cpp models/emu_cpu.cpp models/models.cpp models/thunderx2.cpp
          models/coresight/pmu.cpp models/coresight/traffic.cpp
          models/power/power.cpp models/power/thread.cpp models/power/workload.cpp
          models/cxl/block.cpp models/cxl/cpmu.cpp models/cxl/design.cpp models/cxl/traffic.cpp
  PUBLIC perfcore_base perfcore_bus)
target_sources(perfcore_emulator PRIVATE
  models/intel_uncore/channel.cpp models/intel_uncore/client_imc.cpp models/intel_uncore/package.cpp
  models/intel_uncore/traffic.cpp)
add_subdirectory(models/described)
target_sources(perfcore_emulator PRIVATE qemu/acpi.cpp qemu/address_map.cpp qemu/firmware.cpp qemu/proxy_device.cpp)
