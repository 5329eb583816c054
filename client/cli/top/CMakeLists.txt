target_sources(perfcore_cli PRIVATE top.cpp)
