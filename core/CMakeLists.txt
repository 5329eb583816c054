perfcore_library(perfcore_base
  SOURCES base/clock.cpp base/error.cpp base/settings.cpp base/text.cpp
  PUBLIC fmt::fmt)

perfcore_library(perfcore_core
  SOURCES matching.cpp pmu.cpp write_budget.cpp
  PUBLIC perfcore_base)
