add_subdirectory(events)

perfcore_test(json SOURCES counts_text_test.cpp json_test.cpp PRIVATE perfcore_proto)
