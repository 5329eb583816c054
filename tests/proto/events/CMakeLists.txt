perfcore_test(events
  SOURCES catalog_test.cpp generic_names_test.cpp property_test.cpp resolver_test.cpp syntax_test.cpp
  PRIVATE perfcore_events)
