#include "backends/discovery/discovery.hpp"

#include <array>
#include <bit>

#include <fmt/format.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "backends/discovery/searches.hpp"

namespace perfcore::discovery {
namespace {

std::optional<Cpuid> read_cpuid() {
#ifdef __x86_64__
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    __cpuid(0, eax, ebx, ecx, edx);
    const auto vendor = std::bit_cast<std::array<char, 12>>(std::array{ebx, edx, ecx});
    __cpuid(1, eax, ebx, ecx, edx);
    return Cpuid{{vendor.begin(), vendor.end()}, eax, (ecx >> 31) != 0};
#else
    return std::nullopt;
#endif
}

}  // namespace

std::string report(const Sources& sources) {
    const Survey survey(sources);
    std::string text = comment(
        "Found by perfcored --discover. Review it, try it with perfcored --check --config FILE, and "
        "put it in /etc/perfcored/conf.d. A table that is commented out says what stands in its way.");
    const auto add = [&](std::string_view heading, const Findings& findings) {
        text += fmt::format("\n## {}\n", heading);
        for (const Finding& finding : findings) text += "\n" + finding.toml();
    };
    add("Arm CoreSight PMUs", find_coresight(survey));
    add("CXL PMUs", find_cxl(survey));
    add("Intel uncore PMUs", find_intel_uncore(survey));
    add("ThunderX2 uncore PMUs", find_thunderx2(survey));
    add("PMUs that have a description", find_described(survey));
    return text;
}

std::string report_this_machine() {
    return report({"/sys", "/proc", read_cpuid(), "/etc/perfcored/descriptions.d"});
}

}  // namespace perfcore::discovery
