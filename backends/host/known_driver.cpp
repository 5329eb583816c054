#include "backends/host/known_driver.hpp"

#include "base/data/shipped.hpp"
#include "base/text.hpp"
#include "core/driver/pmu.hpp"

namespace perfcore::host {

std::optional<KnownDriver> known_driver_of(const std::string& pmu) {
    static const Setting file = data::shipped_file("kernel_drivers.toml");
    for (const Setting& entry : file.tables("pmu")) {
        if (!glob_matches(entry.at("name").text(), pmu)) continue;
        const auto writes_to = [&](const char* action) {
            return Writes{static_cast<std::uint64_t>(entry.at("writes").at(action).integer(0, 100))};
        };
        return KnownDriver{.counters = static_cast<unsigned>(entry.at("counters").integer(1, max_counters)),
                           .start = writes_to("start"),
                           .stop = writes_to("stop"),
                           .read = writes_to("read")};
    }
    return std::nullopt;
}

}  // namespace perfcore::host
