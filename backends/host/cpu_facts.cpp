#include "backends/host/cpu_facts.hpp"

#include <optional>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::host {
namespace {

/// The first CPU's fields.
std::map<std::string, std::string> read_cpuinfo(const std::filesystem::path& proc) {
    const std::string text = read_text(proc / "cpuinfo").value_or("");
    std::map<std::string, std::string> fields;
    for (const std::string_view line : split_at('\n', text)) {
        if (const auto colon = line.find(':'); colon != std::string_view::npos)
            fields.emplace(trimmed(line.substr(0, colon)), trimmed(line.substr(colon + 1)));
    }
    return fields;
}

/// Intel's newer CPUs state it, and older ones end their name with it.
std::optional<double> tsc_hertz(const std::filesystem::path& proc) {
#ifdef __x86_64__
    unsigned denominator = 0;
    unsigned numerator = 0;
    unsigned crystal = 0;
    unsigned unused = 0;
    if (__get_cpuid(0x15, &denominator, &numerator, &crystal, &unused) != 0 && denominator != 0 &&
        numerator != 0 && crystal != 0)
        return static_cast<double>(crystal) * numerator / denominator;
#endif
    const std::string name = read_cpuinfo(proc)["model name"];
    const auto at = name.rfind("@ ");
    if (at == std::string::npos || !name.ends_with("GHz")) return std::nullopt;
    const auto gigahertz = number_in<double>(name.substr(at + 2, name.size() - at - 5));
    return gigahertz ? std::optional(*gigahertz * 1e9) : std::nullopt;
}

}  // namespace

std::string read_cpu_id(const std::filesystem::path& sysfs, const std::filesystem::path& proc, Cpu cpu) {
    if (auto midr =
            read_text(sysfs / fmt::format("devices/system/cpu/cpu{}/regs/identification/midr_el1", cpu)))
        return std::move(*midr);

    auto fields = read_cpuinfo(proc);
    // POWER's is like "2.0 (pvr 0080 0200)".
    if (const auto words = split_at(' ', fields["revision"]); words.size() == 4 && words[1] == "(pvr")
        return fmt::format("0x{}{}", words[2], words[3].substr(0, 4));

    const auto model = number_in<unsigned>(fields["model"]);
    if (!model || fields["vendor_id"].empty()) return {};
    return fmt::format("{}-{}-{:X}-{:X}", fields["vendor_id"], fields["cpu family"], *model,
                       number_in<unsigned>(fields["stepping"]).value_or(0));
}

std::map<std::string, double> read_constants(const std::filesystem::path& sysfs,
                                             const std::filesystem::path& proc) {
    std::error_code unreadable;
    std::map<std::string, double> constants{
        {"smt_on", read_number<int>(sysfs / "devices/system/cpu/smt/active").value_or(0)},
        {"has_pmem", std::filesystem::exists(sysfs / "firmware/acpi/tables/NFIT", unreadable) ? 1 : 0},
        {"nmi_watchdog", read_number<int>(proc / "sys/kernel/nmi_watchdog").value_or(0)},
        {"num_chips", read_number<int>(sysfs / "devices/hv_24x7/interface/sockets").value_or(1)},
        {"cores_per_chip", read_number<int>(sysfs / "devices/hv_24x7/interface/coresperchip").value_or(1)}};
    if (const auto hertz = tsc_hertz(proc)) constants["system_tsc_freq"] = *hertz;

    const std::filesystem::path devices = sysfs / "bus/event_source/devices";
    for (const std::string& pmu : list_folder(devices)) {
        const auto slots = hexadecimal_in(read_text(devices / pmu / "caps/slots").value_or(""));
        if (slots > 0U) constants.emplace("slots", *slots);
    }
    return constants;
}

}  // namespace perfcore::host
