perfcore_test(host
  SOURCES discovery_test.cpp slow_closer_test.cpp exec_test.cpp group_test.cpp habits_test.cpp machine_test.cpp
          open_test.cpp real_kernel_test.cpp
  PRIVATE perfcore_host Threads::Threads)
