#pragma once

// One search for each driver. None throws: what it cannot read or trust is a finding too.

#include "backends/discovery/finding.hpp"
#include "backends/discovery/survey.hpp"

namespace perfcore::discovery {

Findings find_coresight(const Survey& survey);
Findings find_cxl(const Survey& survey);
Findings find_described(const Survey& survey);
Findings find_intel_uncore(const Survey& survey);
Findings find_thunderx2(const Survey& survey);

}  // namespace perfcore::discovery
