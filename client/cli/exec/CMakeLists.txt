target_sources(perfcore_cli PRIVATE
  broker.cpp child.cpp event_table.cpp exec.cpp offer.cpp sysfs_tree.cpp translation.cpp)
