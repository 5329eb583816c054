#include "backends/bus/kernel_holder.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::bus {
namespace {

namespace fs = std::filesystem;

constexpr const char* kernel_pmus = "bus/event_source/devices";

/// Sysfs does not tie Intel's PMUs to their driver, nor the others' on older kernels, so their names must.
struct KnownPmu {
    const char* glob;
    const char* driver_glob;
    const char* module;
};
constexpr auto known_pmus = std::to_array<KnownPmu>({
    {"uncore_l3c_*", "tx2-uncore-pmu", "thunderx2_pmu"},
    {"uncore_dmc_*", "tx2-uncore-pmu", "thunderx2_pmu"},
    {"uncore_ccpi2_*", "tx2-uncore-pmu", "thunderx2_pmu"},
    {"arm_cspmu_*", "arm-cs-arch-pmu", "arm_cspmu_module"},
    {"nvidia_*_pmu_*", "arm-cs-arch-pmu", "arm_cspmu_module"},
    {"ampere_mcu_pmu_*", "arm-cs-arch-pmu", "arm_cspmu_module"},
    {"hisi_sccl*_hha*", "hisi_hha_pmu", "hisi_uncore_hha_pmu"},
    {"hisi_sccl*_l3c*", "hisi_l3c_pmu", "hisi_uncore_l3c_pmu"},
    {"imx8_ddr*", "imx-ddr-pmu", "fsl_imx8_ddr_perf"},
    {"mrvl_ddr_pmu_*", "cn10k-ddr-pmu", "marvell_cn10k_ddr_pmu"},
    {"smmuv3_pmcg_*", "arm-smmu-v3-pmcg", "arm_smmuv3_pmu"},
    {"uncore_imc*", "*_uncore", "intel_uncore"},
    {"uncore_cbox*", "", "intel_uncore"},
    {"uncore_arb*", "", "intel_uncore"},
    {"uncore_clock", "", "intel_uncore"},
});

// Without this driver the kernel resets the device's decoders, even under memory that is in use.
bool must_stay_bound(std::string_view driver) { return driver == "cxl_pci"; }

std::optional<std::string> link_name(const fs::path& link) {
    std::error_code no_link;
    const fs::path target = fs::read_symlink(link, no_link);
    return no_link ? std::nullopt : std::optional(target.filename().string());
}

bool is_there(const fs::path& file) {
    std::error_code unreadable;
    return fs::exists(file, unreadable);
}

std::optional<std::string> how_to_unload(const fs::path& sysfs, const std::string& module) {
    // Built-in code may have a folder here too, but only a loaded module has an initstate.
    const fs::path folder = sysfs / "module" / module;
    if (!is_there(folder / "initstate")) return std::nullopt;
    std::string users;
    for (const std::string& user : list_folder(folder / "holders"))
        users += (users.empty() ? " after " : " and ") + user;
    return fmt::format("unload the module {}{} or block it in /etc/modprobe.d", module, users);
}

std::optional<std::string> how_to_release(const fs::path& sysfs, const fs::path& device) {
    if (const fs::path unbind = device / "driver/unbind"; is_there(unbind))
        return fmt::format("write {} to {}", device.filename().native(), unbind.native());
    const auto module = link_name(device / "driver/module");
    return module ? how_to_unload(sysfs, *module) : std::nullopt;
}

// A PMU that has a parent is a link to a folder somewhere below that device's.
std::optional<std::string> pmu_of(const fs::path& sysfs, const fs::path& device, const std::string& driver) {
    std::error_code gone;
    const std::string below = fs::canonical(device, gone).native() + "/";
    if (gone) return std::nullopt;
    for (const std::string& name : list_folder(sysfs / kernel_pmus)) {
        if (fs::canonical(sysfs / kernel_pmus / name, gone).native().starts_with(below)) return name;
    }
    std::vector<std::string> globs;
    for (const KnownPmu& known : known_pmus) {
        if (glob_matches(known.driver_glob, driver)) globs.emplace_back(known.glob);
    }
    return kernel_pmu(sysfs, globs);
}

}  // namespace

std::optional<KernelHolder> KernelHolder::of_device(const fs::path& sysfs, const fs::path& device) {
    const auto driver = link_name(device / "driver");
    if (!driver) return std::nullopt;
    return KernelHolder{.driver = *driver,
                        .pmu = pmu_of(sysfs, device, *driver),
                        .release = must_stay_bound(*driver) ? std::nullopt : how_to_release(sysfs, device)};
}

std::optional<KernelHolder> KernelHolder::of_pmu(const fs::path& sysfs,
                                                 const std::vector<std::string>& globs) {
    const auto pmu = kernel_pmu(sysfs, globs);
    if (!pmu) return std::nullopt;
    const auto* known =
        std::ranges::find_if(known_pmus, [&](const KnownPmu& each) { return glob_matches(each.glob, *pmu); });
    const auto module = known != known_pmus.end()
                            ? known->module
                            : link_name(sysfs / kernel_pmus / *pmu / "../driver/module");
    return KernelHolder{
        .pmu = pmu, .module = module, .release = module ? how_to_unload(sysfs, *module) : std::nullopt};
}

bool KernelHolder::serves_user_space() const { return driver.starts_with("uio_") || driver == "vfio-pci"; }

std::string KernelHolder::remedies(std::string_view last_resort) const {
    std::string ways = host_backend_or(
        pmu, release ? fmt::format("{}, or {}", *release, last_resort) : std::string(last_resort));
    if (!must_stay_bound(driver)) return ways;
    return "leave that driver bound, since the device's memory depends on it, and " + ways;
}

std::optional<std::string> kernel_pmu(const fs::path& sysfs, const std::vector<std::string>& globs) {
    const std::vector<std::string> names = list_folder(sysfs / kernel_pmus);
    const auto found = std::ranges::find_first_of(
        names, globs,
        [](const std::string& name, const std::string& glob) { return glob_matches(glob, name); });
    return found != names.end() ? std::optional(*found) : std::nullopt;
}

std::string host_backend_or(const std::optional<std::string>& pmu, std::string_view remedy) {
    if (!pmu) return std::string(remedy);
    return fmt::format("count through the host backend, which has {} and needs no [[device]], or {}",
                       quote(*pmu), remedy);
}

}  // namespace perfcore::bus
