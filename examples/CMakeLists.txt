perfcore_program(example-count SOURCES count.cpp PRIVATE perfcore_client)

add_subdirectory(plugin)
perfcore_configure(mailbox)
