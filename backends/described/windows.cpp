#include "backends/described/windows.hpp"

#include <fmt/ranges.h>

namespace perfcore::described {
namespace {

/// An MSR's number is its offset.
class MsrWindow final : public bus::Mmio {
public:
    explicit MsrWindow(std::shared_ptr<bus::Msrs> msrs) : msrs_(std::move(msrs)) {}

    std::uint64_t read(bus::Reg64 reg) override { return msrs_->read(bus::Msr{reg.offset}); }
    void write(bus::Reg64 reg, std::uint64_t value) override { msrs_->write(bus::Msr{reg.offset}, value); }
    std::uint32_t read(bus::Reg32 /*reg*/) override { throw std::logic_error("An MSR has 64 bits."); }
    void write(bus::Reg32 /*reg*/, std::uint32_t /*value*/) override {
        throw std::logic_error("An MSR has 64 bits.");
    }

private:
    std::shared_ptr<bus::Msrs> msrs_;
};

// Until its ids have been read, a device may turn out to need any register of its first window.
Window needs_of(const Description& description, const RegisterWindow& window, bool is_provisional) {
    Window needs{.bytes = window.bytes, .read_only = description.is_read_only()};
    for (const auto& [offset, each] : description.registers) {
        if (&description.window_of(offset) == &window && (!is_provisional || description.has_msrs))
            needs.used.push_back({offset - window.first, description.has_msrs ? 1 : each.bits / 8});
    }
    return needs;
}

std::vector<std::shared_ptr<bus::Mmio>> open_copies(const Probe& probe, const Setting& buses, Window needs,
                                                    std::optional<Cpu> msrs_of) {
    constexpr std::size_t most_copies = 256;
    const auto all = buses.is<Setting::List>() ? std::span(buses.list()) : std::span(&buses, 1);
    if (all.empty() || all.size() > most_copies)
        buses.reject(fmt::format("give 1 to {} buses.", most_copies));
    needs.cpu = msrs_of;
    std::vector<std::shared_ptr<bus::Mmio>> copies;
    for (const Setting& bus : all) {
        copies.push_back(msrs_of ? std::make_shared<MsrWindow>(probe.buses.open_some_msrs(bus, needs))
                                 : probe.buses.open_mmio(bus, needs));
    }
    return copies;
}

Description version_found(const Setting& file, const Description& typical, const Windows& windows,
                          const Clock& clock) {
    WriteMeter no_writes(clock);
    Registers registers(typical, windows, no_writes);
    registers.check_identity();
    RegisterValues found;
    std::vector<std::string> shown;
    for (const Offset offset : typical.id_registers) {
        if (found.emplace(offset, registers.read_whole(offset)).second)
            shown.push_back(fmt::format("{:#x} at {:#x}", found[offset], offset));
    }
    try {
        Description description = parse_description(file, found);
        if (typical.is_read_only() && !description.is_read_only())
            file.reject("this version is written to, and the one of the reset values is not; choose others.");
        return description;
    } catch (const Refusal& refusal) {
        throw Refusal(EIO, "The description does not fit a device with {}; check the bus's address. {}",
                      fmt::join(shown, " and "), refusal.what());
    }
}

}  // namespace

Opened open_windows(const Probe& probe, const Setting& file, const Description& typical, Cpu cpu) {
    const bool has_ids = !typical.id_registers.empty();
    Windows windows{open_copies(probe, probe.device.at("bus"),
                                needs_of(typical, typical.windows.front(), has_ids),
                                typical.has_msrs ? std::optional(cpu) : std::nullopt)};
    const auto description = std::make_shared<const Description>(
        has_ids ? version_found(file, typical, windows, probe.clock) : typical);

    // A window that this version lacks may be given all the same.
    const Setting* const given = probe.device.find("windows");
    std::vector<std::string> known;
    if (const Setting* described = file.find("windows")) {
        for (const Setting& window : described->entries()) known.push_back(window.key());
    }
    if (given != nullptr) given->allow_only(known);
    for (const RegisterWindow& window : std::span(description->windows).subspan(1)) {
        const Setting* const buses = given != nullptr ? given->find(window.name) : nullptr;
        if (buses == nullptr) {
            probe.device.reject(
                fmt::format("this device has registers in the window {0}; give its bus as windows.{0} = {{ "
                            "type = ... }}.",
                            window.name));
        }
        windows.push_back(open_copies(probe, *buses, needs_of(*description, window, false), std::nullopt));
    }
    return {description, std::move(windows)};
}

}  // namespace perfcore::described
