perfcore_library(perfcore_host
  SOURCES host.cpp host_machine.cpp host_pmu.cpp host_timeline.cpp kernel.cpp kernel_event.cpp kernel_group.cpp
          known_driver.cpp one_group.cpp slow_closer.cpp sysfs.cpp task_stat.cpp tracepoints.cpp trial_groups.cpp
  PUBLIC perfcore_core perfcore_events Threads::Threads
  PRIVATE perfcore_data)
