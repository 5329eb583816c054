#include "backends/real/cpu_files.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>

#include "backends/bus/kernel_holder.hpp"
#include "base/text_file.hpp"

namespace perfcore::real {
namespace {

constexpr bus::Spr pvr_spr{287};
constexpr bus::Spr mmcr2_spr{785};
constexpr bus::Spr mmcr3_spr{754};  // from POWER10 on

constexpr std::array<std::pair<bus::Spr, const char*>, 10> spr_file_names{{
    {bus::Spr{795}, "mmcr0"},
    {bus::Spr{798}, "mmcr1"},
    {mmcr3_spr, "mmcr3"},
    {bus::Spr{786}, "mmcra"},
    {bus::Spr{787}, "pmc1"},
    {bus::Spr{788}, "pmc2"},
    {bus::Spr{789}, "pmc3"},
    {bus::Spr{790}, "pmc4"},
    {bus::Spr{791}, "pmc5"},
    {bus::Spr{792}, "pmc6"},
}};

void refuse_if_msr_writes_are_off(const Roots& roots) {
    const auto parameter = roots.sysfs / "module/msr/parameters/allow_writes";
    if (read_text(parameter) == "off")
        throw Refusal(EPERM, "The kernel is set to refuse MSR writes; write on to {}.", parameter.native());
}

}  // namespace

MsrFiles::MsrFiles(const Roots& roots, const std::vector<Cpu>& package) {
    const auto host_pmu = bus::kernel_pmu(roots.sysfs, {"uncore_cbox*", "uncore_arb*", "uncore_clock"});
    for (const Cpu cpu : package) {
        const DeviceFile door{roots, roots.dev / fmt::format("cpu/{}/msr", cpu), "root, with CAP_SYS_RAWIO",
                              "msr", host_pmu};
        files_.push_back({door, door.open(false)});
    }
    // What the kernel would refuse at the first event is refused at the start.
    if (is_locked_down(roots)) throw files_.front().door.locked_down();
    refuse_if_msr_writes_are_off(roots);
}

template <typename Transfer>
void MsrFiles::transfer(bus::Msr reg, std::string_view action, Transfer through) {
    for (std::size_t tried = 0; tried < files_.size(); ++tried) {
        const auto& [door, fd] = files_.front();
        const ssize_t length = through(fd.get(), static_cast<off_t>(reg));
        if (length == sizeof(std::uint64_t)) return;

        const int code = length < 0 ? errno : EIO;
        if (code == EIO) {
            throw Refusal(EIO, "The CPU faulted on a {} of MSR {:#x}; check that cpu_model is this CPU's.",
                          action, static_cast<std::uint32_t>(reg));
        }
        if (code == EPERM) refuse_if_msr_writes_are_off(door.roots);
        if (code != ENXIO) throw door.failure(code, action);
        std::ranges::rotate(files_, files_.begin() + 1);
    }
    throw Refusal(ENXIO, "Every CPU that this socket had at the start is offline; bring one back.");
}

std::uint64_t MsrFiles::read(bus::Msr reg) {
    std::uint64_t value = 0;
    transfer(reg, "read", [&](int fd, off_t number) { return ::pread(fd, &value, sizeof value, number); });
    return value;
}

void MsrFiles::write(bus::Msr reg, std::uint64_t value) {
    transfer(reg, "write", [&](int fd, off_t number) { return ::pwrite(fd, &value, sizeof value, number); });
}

std::vector<std::filesystem::path> MsrFiles::paths() const {
    std::vector<std::filesystem::path> all;
    for (const OpenFile& file : files_) all.push_back(file.door.path);
    return all;
}

SprFiles::SprFiles(const Roots& roots, Cpu cpu, std::uint32_t pvr) : pvr_(pvr) {
    for (const auto& [reg, name] : spr_file_names) {
        const DeviceFile door{roots, roots.sysfs / fmt::format("devices/system/cpu/cpu{}", cpu) / name};
        if (std::filesystem::exists(door.path)) {
            files_.emplace(reg, OpenFile{door, door.open(false)});
        } else if (reg != mmcr3_spr) {
            throw Refusal(ENOENT, "There is no {}; {}.", door.path.native(),
                          bus::host_backend_or(bus::kernel_pmu(roots.sysfs, {"cpu"}),
                                               "boot a kernel built with CONFIG_PMU_SYSFS"));
        }
    }
}

std::uint32_t SprFiles::read_pvr(const Roots& roots) {
    // As in "revision : 2.2 (pvr 004e 1202)".
    std::ifstream cpuinfo(roots.proc / "cpuinfo");
    for (std::string word; cpuinfo >> word;) {
        std::uint32_t version = 0;
        std::uint32_t revision = 0;
        if (word == "(pvr" && cpuinfo >> std::hex >> version >> revision) return (version << 16) | revision;
    }
    throw Refusal(ENXIO, "{} shows no PVR, so this is no POWER machine; remove this device.",
                  (roots.proc / "cpuinfo").native());
}

bool SprFiles::reaches(bus::Spr reg) const { return reg == pvr_spr || files_.contains(reg); }

const OpenFile& SprFiles::file_of(bus::Spr reg) const {
    if (const auto found = files_.find(reg); found != files_.end()) return found->second;
    throw Refusal(EOPNOTSUPP, "The kernel has no file for SPR {}, yet the driver used it; report this.",
                  static_cast<std::uint32_t>(reg));
}

std::uint64_t SprFiles::read(bus::Spr reg) {
    if (reg == pvr_spr) return pvr_;
    if (reg == mmcr2_spr) return 0;

    const auto& [door, fd] = file_of(reg);
    std::array<char, 32> text{};
    if (::pread(fd.get(), text.data(), text.size(), 0) < 0) throw door.failure(errno, "read");
    std::uint64_t value = 0;
    if (std::from_chars(text.begin(), text.end(), value, 16).ec != std::errc{})
        throw door.failure(EBADMSG, "read");
    return value;
}

void SprFiles::write(bus::Spr reg, std::uint64_t value) {
    const auto& [door, fd] = file_of(reg);
    const std::string text = fmt::format("{:x}\n", value);
    if (::pwrite(fd.get(), text.data(), text.size(), 0) < 0) throw door.failure(errno, "write");
}

std::vector<std::filesystem::path> SprFiles::paths() const {
    std::vector<std::filesystem::path> all;
    for (const auto& [reg, file] : files_) all.push_back(file.door.path);
    return all;
}

}  // namespace perfcore::real
