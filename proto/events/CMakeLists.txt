perfcore_library(perfcore_events FOLDERS . PUBLIC perfcore_base PRIVATE perfcore_data)
