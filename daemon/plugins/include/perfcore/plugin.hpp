#pragma once

// All that a plug-in includes. docs/plugins.md is its manual, and lists the names that later releases will
// keep.

#include <vector>

#include "base/data/toml_file.hpp"
#include "core/driver/basic_pmu.hpp"
#include "core/driver/independent_counters.hpp"
#include "core/driver/metered.hpp"
#include "core/driver/probe.hpp"
#include "emulator/flow.hpp"
#include "emulator/machine.hpp"
#include "perfcore/plugin_version.hpp"
#include "proto/events/event_table.hpp"

namespace perfcore {

/// What a plug-in adds to the built-in drivers and models.
struct Plugin {
    std::vector<Driver> drivers;
    std::vector<emulator::ModelType> models;
};

}  // namespace perfcore

/// The daemon looks for this in the file before it runs any of it.
#define PERFCORE_PLUGIN_MARK "perfcored plug-in for "

/// Begins the function that fills in a `perfcore::Plugin`. A plug-in has one, outside any namespace.
#define PERFCORE_PLUGIN(plugin)                                                      \
    extern "C" [[gnu::visibility("default")]] const char perfcore_plugin_version[] = \
        PERFCORE_PLUGIN_MARK PERFCORE_PLUGIN_VERSION;                                \
    extern "C" [[gnu::visibility("default")]] void perfcore_plugin(perfcore::Plugin&(plugin))
