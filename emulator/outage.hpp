#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/driver/mmio.hpp"
#include "core/driver/numbered.hpp"

namespace perfcore::emulator {

/// A fault in the way from a driver to a model. It lasts, and is refused in a real bus's words.
class Outage {
public:
    enum class Kind { remove, sigbus, lockdown, missing_module, missing_privilege, all_ones };
    /// In the order of Kind.
    static const std::vector<std::string>& names();

    void begin(Kind kind) { kind_ = kind; }

    /// These refuse to open a model during an outage, and otherwise return registers that a later one cuts
    /// off. `registers` and this object must outlive the result.
    std::shared_ptr<bus::Mmio> guard(bus::Mmio& registers) const;
    std::shared_ptr<bus::Msrs> guard(bus::Msrs& registers) const;
    std::shared_ptr<bus::Sprs> guard(bus::Sprs& registers) const;

    /// As on PCI, the device has gone without a fault: every read gives all ones, and writes are dropped.
    bool is_silent() const { return kind_ == Kind::all_ones; }
    void check_read() const;
    void check_write() const;

private:
    std::optional<Kind> kind_;
};

}  // namespace perfcore::emulator
