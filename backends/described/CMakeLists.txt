# The format and its parser, which the driver and the emulator's model share.
perfcore_library(perfcore_description
  SOURCES description/bank.cpp description/description.cpp description/layout.cpp description/parser.cpp
          description/vocabulary.cpp
  PUBLIC perfcore_base perfcore_events
  PRIVATE perfcore_data)

target_sources(perfcore_drivers PRIVATE counters.cpp described.cpp registers.cpp wrap_watch.cpp)
target_link_libraries(perfcore_drivers PRIVATE perfcore_description)
