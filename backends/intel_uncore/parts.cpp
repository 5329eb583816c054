#include "backends/intel_uncore/parts.hpp"

#include <fmt/format.h>

namespace perfcore::intel_uncore {

std::optional<ClientPart> find_client_part(unsigned cpu_model) {
    using bus::Msr;
    constexpr GlobalControl early_global{Msr{0x391}, 0x2000'000F};
    constexpr GlobalControl skylake_global{Msr{0xE01}, 0x2000'001F};
    constexpr GlobalControl alderlake_global{Msr{0x2FF0}, 0x2000'0000};
    constexpr CounterMsrs usual_clock{Msr{0x394}, Msr{0x395}};
    constexpr CounterMsrs alderlake_clock{Msr{0x2FDE}, Msr{0x2FDF}};

    // clang-format off
    switch (cpu_model) {
        case 0x2A:                       return ClientPart{"sandybridge", early_global, usual_clock, 4, true};
        case 0x3A:                       return ClientPart{"ivybridge", early_global, usual_clock, 4, true};
        case 0x3C: case 0x45: case 0x46: return ClientPart{"haswell", early_global, usual_clock, 4, true};
        case 0x3D: case 0x47:            return ClientPart{"broadwell", early_global, usual_clock, 4, true};
        case 0x4E: case 0x5E: case 0x8E:
        case 0x9E: case 0xA5: case 0xA6: return ClientPart{"skylake", skylake_global, usual_clock, 8, true};
        case 0x7D: case 0x7E: case 0x9D: return ClientPart{"icelake", std::nullopt, usual_clock, 0, true};
        case 0x8C: case 0x8D:            return ClientPart{"tigerlake", skylake_global, usual_clock, 0, false};
        case 0xA7:                       return ClientPart{"rocketlake", skylake_global, usual_clock, 0, true};
        case 0x97: case 0x9A: case 0xB7:
        case 0xBA: case 0xBF:            return ClientPart{"alderlake", alderlake_global, alderlake_clock, 0, false};
        default:                         return std::nullopt;
    }
    // clang-format on
}

ClientPart client_part(const Setting& cpu_model) {
    const auto model = static_cast<unsigned>(cpu_model.integer(0, 0xFF));
    if (const auto part = find_client_part(model)) return *part;
    cpu_model.reject(
        fmt::format("the uncore registers of CPU model {:#x} are unknown to this driver; give the "
                    "model of a client part from Sandy Bridge to Raptor Lake, or remove the device.",
                    model));
}

}  // namespace perfcore::intel_uncore
