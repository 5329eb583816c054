add_subdirectory(events)
