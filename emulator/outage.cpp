#include "emulator/outage.hpp"

#include "backends/bus/faults.hpp"

namespace perfcore::emulator {
namespace {

/// What every kind of bus does during an outage.
template <typename Bus>
class Guarded : public Bus {
public:
    Guarded(Bus& registers, const Outage& outage) : registers_(registers), outage_(outage) {
        outage_.check_write();
    }

    InterruptLine* interrupt() override { return registers_.interrupt(); }

protected:
    template <typename Reg>
    auto guarded_read(Reg reg) {
        outage_.check_read();
        return outage_.is_silent() ? ~decltype(registers_.read(reg)){0} : registers_.read(reg);
    }
    template <typename Reg, typename Value>
    void guarded_write(Reg reg, Value value) {
        outage_.check_write();
        if (!outage_.is_silent()) registers_.write(reg, value);
    }

private:
    Bus& registers_;
    const Outage& outage_;
};

struct GuardedMmio final : Guarded<bus::Mmio> {
    using Guarded::Guarded;

    std::uint32_t read(bus::Reg32 reg) override { return guarded_read(reg); }
    std::uint64_t read(bus::Reg64 reg) override { return guarded_read(reg); }
    void write(bus::Reg32 reg, std::uint32_t value) override { guarded_write(reg, value); }
    void write(bus::Reg64 reg, std::uint64_t value) override { guarded_write(reg, value); }
};

template <typename Number>
struct GuardedNumbered final : Guarded<bus::Numbered<Number>> {
    using Guarded<bus::Numbered<Number>>::Guarded;

    std::uint64_t read(Number reg) override { return this->guarded_read(reg); }
    void write(Number reg, std::uint64_t value) override { this->guarded_write(reg, value); }
};

}  // namespace

const std::vector<std::string>& Outage::names() {
    static const std::vector<std::string> names{
        "remove", "sigbus", "lockdown", "missing_module", "missing_privilege", "all_ones"};
    return names;
}

std::shared_ptr<bus::Mmio> Outage::guard(bus::Mmio& registers) const {
    return std::make_shared<GuardedMmio>(registers, *this);
}

std::shared_ptr<bus::Msrs> Outage::guard(bus::Msrs& registers) const {
    return std::make_shared<GuardedNumbered<bus::Msr>>(registers, *this);
}

std::shared_ptr<bus::Sprs> Outage::guard(bus::Sprs& registers) const {
    return std::make_shared<GuardedNumbered<bus::Spr>>(registers, *this);
}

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
