#include "base/cpu_id.hpp"

#include <algorithm>
#include <optional>

#include <regex.h>

#include "base/number.hpp"
#include "base/text.hpp"

namespace perfcore {
namespace {

std::vector<std::string> patterns_in(const Setting* list) {
    if (list == nullptr) return {};
    std::vector<std::string> patterns;
    for (const Setting& each : list->list()) {
        patterns.push_back(each.text());
        try {
            cpu_id_matches(patterns.back(), "");
        } catch (const Refusal& refusal) {
            each.reject(refusal.what());
        }
    }
    return patterns;
}

}  // namespace

bool cpu_id_matches(const std::string& pattern, const std::string& id) {
    constexpr std::size_t pvr_length = 10;
    if (const auto first = hexadecimal_in(pattern), midr = hexadecimal_in(id);
        first && midr && id.size() > pvr_length) {
        constexpr std::uint64_t revision = 0xF0'000F;  // The variant is its upper part.
        return (*first & ~revision) == (*midr & ~revision) && *first <= *midr;
    }
    regex_t regex{};
    if (::regcomp(&regex, fmt::format("^({})$", pattern).c_str(), REG_EXTENDED | REG_NOSUB) != 0)
        throw Refusal(EINVAL, "{} is not a regular expression.", quote(pattern));
    const auto matches = [&](const std::string& text) {
        return ::regexec(&regex, text.c_str(), 0, nullptr, 0) == 0;
    };
    const bool found =
        matches(id) || (std::ranges::count(id, '-') == 3 && matches(id.substr(0, id.rfind('-'))));
    ::regfree(&regex);
    return found;
}

CpuFilter CpuFilter::from(const Setting& file) {
    return {patterns_in(file.find("cpuid")), patterns_in(file.find("except_cpuid"))};
}

bool CpuFilter::admits(const std::string& id) const {
    const auto matches = [&](const std::string& pattern) { return cpu_id_matches(pattern, id); };
    return (patterns.empty() || std::ranges::any_of(patterns, matches)) &&
           std::ranges::none_of(exceptions, matches);
}

}  // namespace perfcore
