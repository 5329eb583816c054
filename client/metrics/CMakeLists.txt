find_package(muparser REQUIRED)

perfcore_library(perfcore_metrics
  SOURCES binding.cpp catalog.cpp definition.cpp evaluation.cpp formula.cpp
  PUBLIC perfcore_base perfcore_client
  PRIVATE perfcore_data perfcore_events muparser::muparser)
