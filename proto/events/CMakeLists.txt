perfcore_library(perfcore_events
  SOURCES catalog.cpp encoding.cpp generic_names.cpp resolver.cpp suggestions.cpp syntax.cpp
  PUBLIC perfcore_base)
