add_subdirectory(bus)
add_subdirectory(data)
add_subdirectory(host)

perfcore_library(perfcore_drivers
  SOURCES registry.cpp emu_cpu/emu_cpu.cpp software/software.cpp thunderx2/blocks.cpp thunderx2/thunderx2.cpp
          coresight/coresight.cpp coresight/counters.cpp coresight/nvidia.cpp coresight/registers.cpp coresight/vendor.cpp
          power/constraints.cpp power/counters.cpp power/event.cpp power/mmcr.cpp power/power.cpp
          cxl/counters.cpp cxl/cxl.cpp cxl/layout.cpp cxl/locator.cpp
  PUBLIC perfcore_core perfcore_bus perfcore_events perfcore_data)
target_sources(perfcore_drivers PRIVATE
  intel_uncore/box.cpp intel_uncore/channel.cpp intel_uncore/client_imc.cpp intel_uncore/intel_uncore.cpp
  intel_uncore/msr_box.cpp intel_uncore/package.cpp intel_uncore/parts.cpp)

add_subdirectory(described)
add_subdirectory(discovery)
add_subdirectory(real)
