find_package(muparser REQUIRED)

perfcore_library(perfcore_metrics
  FOLDERS .
  PUBLIC perfcore_base perfcore_client
  PRIVATE perfcore_data perfcore_events muparser::muparser)
