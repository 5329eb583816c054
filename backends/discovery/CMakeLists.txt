perfcore_library(perfcore_discovery
  SOURCES apmt.cpp coresight.cpp cxl.cpp discovery.cpp finding.cpp intel.cpp register_locator.cpp survey.cpp
          thunderx2.cpp
  PUBLIC perfcore_base
  PRIVATE perfcore_drivers perfcore_host)
