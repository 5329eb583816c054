target_sources(perfcore_cli PRIVATE export.cpp)
