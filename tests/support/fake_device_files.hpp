#pragma once

#include <fstream>
#include <optional>
#include <string>

#include "backends/host/host_machine.hpp"
#include "base/data/toml_file.hpp"
#include "daemon/service/service.hpp"
#include "tests/support/fake_kernel.hpp"
#include "tests/support/fake_sysfs.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {

inline void poke(const std::filesystem::path& file, std::uint64_t offset, std::uint32_t value) {
    std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
    stream.seekp(static_cast<std::streamoff>(offset));
    for (int shift = 0; shift < 32; shift += 8) stream.put(static_cast<char>(value >> shift));
}

inline std::uint32_t peek(const std::filesystem::path& file, std::uint64_t offset) {
    std::ifstream stream(file, std::ios::binary);
    stream.seekg(static_cast<std::streamoff>(offset));
    std::uint32_t value = 0;
    for (int shift = 0; shift < 32; shift += 8) value |= static_cast<std::uint32_t>(stream.get()) << shift;
    return value;
}

/// A ThunderX2 L3 block: control registers that stay 0 until written, which a plain file can play.
inline std::string l3c_on(const std::string& bus, int socket = 0) {
    return fmt::format("[[device]]\ndriver = 'thunderx2'\nblock = 'l3c'\nsocket = {}\nbus = {{ {} }}\n",
                       socket, bus);
}
constexpr std::uint32_t l3c_control = 0xA8;
constexpr std::uint32_t l3c_count = 0xAC;

/// A machine whose /dev, /sys and /proc are plain files, with one PCI function.
class FakeHost {
public:
    static constexpr const char* function = "0000:00:03.0";
    static constexpr std::uint64_t bar_address = 0x20'0000;
    static constexpr const char* bar_bus = "type = 'pci', device = '0000:00:03.0'";

    FakeHost() {
        make("dev/mem", 0x40'0000);
        add_function(function);
        sysfs.write(pci("resource"),
                    "0x0000000000200000 0x000000000021ffff 0x0000000000040200\n"
                    "0x000000000000c000 0x000000000000c01f 0x0000000000040101");
        make(pci("resource0"), 0x2'0000);
    }

    static std::string pci(const std::string& file, const std::string& address = function) {
        return "sys/bus/pci/devices/" + address + "/" + file;
    }
    std::filesystem::path path(const std::string& name) const { return sysfs.sys().parent_path() / name; }

    void make(const std::string& name, std::uint64_t bytes) const {
        sysfs.write(name, "");
        std::filesystem::resize_file(path(name), 0);
        std::filesystem::resize_file(path(name), bytes);
    }
    void link(const std::string& name, const std::filesystem::path& target) const {
        std::filesystem::create_directories(path(name).parent_path());
        std::filesystem::create_symlink(target, path(name));
    }
    void add_function(const std::string& address) const {
        make(pci("config", address), 0x100);
        poke(path(pci("config", address)), 4, 0x2);  // memory decoding is on
    }

    real::RealBuses& buses() {
        if (!buses_) {
            machine_.emplace(sysfs.sys(), sysfs.proc());
            buses_.emplace(real::RealBuses::Setup{{sysfs.sys(), path("dev"), sysfs.proc(), path("locks")}},
                           *machine_, clock);
        }
        return *buses_;
    }
    static Setting bus_table(const std::string& bus) {
        return data::parse_toml("bus = { " + bus + " }", "test.toml").at("bus");
    }
    std::shared_ptr<bus::Mmio> open(const std::string& bus, const Window& window = {.bytes = 0x100}) {
        return buses().open_mmio(bus_table(bus), window);
    }

    /// Starts the daemon's service. Gives the refusal, or "accepted".
    std::string start(const std::string& config) {
        sysfs.write("perfcored.toml", config);
        return refusal_of([&] {
            service.emplace(daemon::ConfigSources{.files = {path("perfcored.toml")}}, clock,
                            daemon::HostAccess{.kernel = kernel,
                                               .sysfs = sysfs.sys(),
                                               .proc = sysfs.proc(),
                                               .dev = path("dev"),
                                               .locks = path("locks")});
        });
    }

    FakeSysfs sysfs;
    ManualClock clock;
    FakeKernel kernel{clock};
    std::optional<daemon::Service> service;

private:
    std::optional<host::HostMachine> machine_;
    std::optional<real::RealBuses> buses_;
};

}  // namespace perfcore::testing
