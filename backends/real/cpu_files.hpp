#pragma once

// A CPU's numbered registers, which the kernel reaches for us through files.

#include <map>
#include <vector>

#include "backends/real/device_file.hpp"
#include "base/units.hpp"
#include "core/driver/numbered.hpp"

namespace perfcore::real {

struct OpenFile {
    DeviceFile door;
    FileDescriptor fd;
};

/// A package's MSRs, through /dev/cpu/N/msr of whichever of its CPUs is online.
class MsrFiles final : public bus::Msrs {
public:
    MsrFiles(const Roots& roots, const std::vector<Cpu>& package);

    std::uint64_t read(bus::Msr reg) override;
    void write(bus::Msr reg, std::uint64_t value) override;
    std::vector<std::filesystem::path> paths() const;

private:
    template <typename Transfer>
    void transfer(bus::Msr reg, std::string_view action, Transfer through);

    std::vector<OpenFile> files_;  ///< the one in use is first
};

/// A POWER CPU's PMU registers, through the files that CONFIG_PMU_SYSFS gives it. There is none for MMCR2,
/// which here reads as 0 and cannot be changed.
class SprFiles final : public bus::Sprs {
public:
    SprFiles(const Roots& roots, Cpu cpu, std::uint32_t pvr);

    /// The processor version register has no file either, but /proc/cpuinfo shows it.
    static std::uint32_t read_pvr(const Roots& roots);

    std::uint64_t read(bus::Spr reg) override;
    void write(bus::Spr reg, std::uint64_t value) override;
    bool reaches(bus::Spr reg) const override;
    std::vector<std::filesystem::path> paths() const;

private:
    const OpenFile& file_of(bus::Spr reg) const;

    std::uint32_t pvr_;
    std::map<bus::Spr, OpenFile> files_;
};

}  // namespace perfcore::real
