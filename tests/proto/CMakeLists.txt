add_subdirectory(events)

perfcore_test(json SOURCES json_test.cpp PRIVATE perfcore_proto)
