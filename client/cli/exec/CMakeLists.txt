target_sources(perfcore_cli PRIVATE exec.cpp)
