perfcore_program(example-count SOURCES count.cpp PRIVATE perfcore_client)
