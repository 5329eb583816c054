perfcore_library(perfcore_driver FOLDERS driver PUBLIC perfcore_base perfcore_events)
perfcore_library(perfcore_core FOLDERS . accounting common hardware scheduling takeover PUBLIC perfcore_driver Boost::boost)
