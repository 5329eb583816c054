perfcore_library(perfcore_host
  SOURCES host.cpp host_machine.cpp host_pmu.cpp host_timeline.cpp kernel.cpp kernel_event.cpp kernel_group.cpp
          sysfs.cpp text_file.cpp tracepoints.cpp
  PUBLIC perfcore_core perfcore_events
  PRIVATE perfcore_data)
