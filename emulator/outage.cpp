#include "emulator/outage.hpp"

#include "backends/bus/faults.hpp"
#include "backends/bus/interposed.hpp"

namespace perfcore::emulator {
namespace {

struct DuringOutage {
    auto read(auto& bus, auto reg) const {
        outage.check_read();
        return outage.is_silent() ? ~decltype(bus.read(reg)){0} : bus.read(reg);
    }
    void write(auto& bus, auto reg, auto value) const {
        outage.check_write();
        if (!outage.is_silent()) bus.write(reg, value);
    }

    const Outage& outage;
};

template <typename Bus>
std::shared_ptr<Bus> guarded(Bus& registers, const Outage& outage) {
    outage.check_write();
    const std::shared_ptr<Bus> unowned(std::shared_ptr<Bus>(), &registers);
    return bus::interpose(unowned, DuringOutage{outage});
}

}  // namespace

const std::vector<std::string>& Outage::names() {
    static const std::vector<std::string> names{
        "remove", "sigbus", "lockdown", "missing_module", "missing_privilege", "all_ones"};
    return names;
}

std::shared_ptr<bus::Mmio> Outage::guard(bus::Mmio& registers) const { return guarded(registers, *this); }

std::shared_ptr<bus::Msrs> Outage::guard(bus::Msrs& registers) const { return guarded(registers, *this); }

std::shared_ptr<bus::Sprs> Outage::guard(bus::Sprs& registers) const { return guarded(registers, *this); }

// Lockdown still lets an MSR be read.
void Outage::check_read() const {
    if (kind_ != Kind::lockdown) check_write();
}

void Outage::check_write() const {
    constexpr std::string_view path = "the emulated bus";
    if (!kind_) return;
    switch (*kind_) {
        case Kind::remove: throw bus::removed(path);
        case Kind::sigbus: throw bus::revoked(path);
        case Kind::lockdown: throw bus::locked_down(path);
        case Kind::missing_module: throw bus::missing_module("emulated bus", "msr");
        case Kind::missing_privilege: throw bus::missing_privilege(EPERM, path, "root, with CAP_SYS_RAWIO");
        case Kind::all_ones: break;
    }
}

}  // namespace perfcore::emulator
