perfcore_library(perfcore_base
  SOURCES base/clock.cpp base/error.cpp base/settings.cpp base/text.cpp base/text_file.cpp
  PUBLIC fmt::fmt)

perfcore_library(perfcore_core
  SOURCES admission.cpp agenda.cpp context.cpp contexts.cpp core.cpp count.cpp events.cpp ledger.cpp likeness.cpp
          lookout.cpp managed_pmu.cpp matching.cpp occupancy.cpp place.cpp placer.cpp planner.cpp pmu.cpp queue.cpp readout.cpp
          sampler.cpp scheduler.cpp seating.cpp slot.cpp stage.cpp stage_steps.cpp tally.cpp write_budget.cpp
  PUBLIC perfcore_base Boost::boost)
