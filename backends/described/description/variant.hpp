#pragma once

// One file can describe several versions of a device, which its id registers tell apart. Internal to the
// parser.

#include <map>
#include <string>
#include <vector>

#include "backends/described/description/select.hpp"
#include "base/settings.hpp"

namespace perfcore::described {

/// The values of the fields of `[id]`, by name.
using Ids = std::map<std::string, std::uint64_t>;

/// The file as it would be written for this device alone: without the tables whose `if` fails, and with
/// numbers in place of the names of ids.
Setting variant_of(const Setting& file, const Ids& ids);

struct NamedComparison {
    std::string name;
    Comparison comparison;
};

/// Reads "a=1,b!=0", or a list of such alternatives.
std::vector<std::vector<NamedComparison>> alternatives_from(const Setting& condition);

}  // namespace perfcore::described
