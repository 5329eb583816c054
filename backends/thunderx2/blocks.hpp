#pragma once

// The registers of the three ThunderX2 uncore blocks. None has an overflow interrupt, and frequent writes to
// them can lock the machine up (erratum 221), so each makes as few as its register map allows: a counter is
// never zeroed, since the core takes a baseline, and one event id replaces another with no stop between.

#include <memory>

#include "core/driver/mmio.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::thunderx2 {

struct BlockEvent final : PmuEvent {
    std::uint32_t id = 0;
};

std::unique_ptr<PmuInstance> make_l3c(std::shared_ptr<bus::Mmio> window, const Clock& clock);
std::unique_ptr<PmuInstance> make_dmc(std::shared_ptr<bus::Mmio> window, const Clock& clock);
std::unique_ptr<PmuInstance> make_ccpi2(std::shared_ptr<bus::Mmio> window, const Clock& clock);

constexpr unsigned l3c_counters = 4;
constexpr unsigned dmc_counters = 4;
constexpr unsigned ccpi2_counters = 8;

}  // namespace perfcore::thunderx2
