#pragma once

#include <string>
#include <vector>

#include "backends/host/host_machine.hpp"
#include "base/data/toml_file.hpp"
#include "base/text.hpp"
#include "core/driver/probe.hpp"
#include "emulator/models/models.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/fake_firmware.hpp"

namespace perfcore::testing {

using Names = std::vector<std::string>;

/// What discovery prints for a machine. Making one checks that it is TOML.
class Report {
public:
    explicit Report(const FakeFirmware& firmware)
        : text(firmware.report()),
          file_(data::parse_toml(text, "report")),
          machine_(firmware.root() / "sys", firmware.root() / "proc") {
        file_.allow_only({"device"});
    }

    const Setting::List& devices() const { return file_.tables("device"); }

    /// The text, with the lines of each comment joined.
    std::string prose() const {
        std::string joined = text;
        for (std::size_t at = 0; (at = joined.find("\n# ", at)) != std::string::npos;) joined.erase(at, 2);
        return joined;
    }

    /// Gives every table to its driver, on a model of this description. Returns "PMU on CPUs" for each PMU.
    Names pmus(const std::string& model) const { return pmus({{"", model}}); }

    /// With a model for each `block`.
    Names pmus(const std::map<std::string, std::string>& models) const {
        Names names;
        Names described;
        for (const Setting& device : devices()) {
            const Setting* block = device.find("block");
            ManualClock clock;
            ModelBus bus(models.at(block != nullptr ? block->text() : ""), clock);
            for (const auto& pmu : probe_device({device, bus, machine_, clock, names})) {
                names.push_back(pmu->info().name);
                described.push_back(fmt::format("{} on {}", names.back(), format_cpu_list(pmu->info().cpus)));
            }
        }
        return described;
    }

    const std::string text;

private:
    /// Leads to one model, whatever the bus table says.
    class ModelBus final : public Buses {
    public:
        ModelBus(const std::string& model, Clock& clock)
            : machine_(data::parse_toml("sockets = ['0']\nmodels.only = " + model, "model"), clock,
                       emulator::model_maker()),
              model_(machine_.model({"model", "", std::string("only")})) {}

        std::shared_ptr<bus::Mmio> open_mmio(const Setting& /*bus*/, const Window& window) override {
            return {std::shared_ptr<void>(), model_.mmio(window.cpu ? std::optional(Cpu{0}) : std::nullopt)};
        }
        std::shared_ptr<bus::Msrs> open_msrs(const Setting& /*bus*/, Cpu /*cpu*/) override {
            return {std::shared_ptr<void>(), model_.msrs(Cpu{0})};
        }
        std::shared_ptr<bus::Sprs> open_sprs(const Setting& /*bus*/, Cpu /*cpu*/) override { return nullptr; }

    private:
        emulator::EmulatedMachine machine_;
        emulator::Model& model_;
    };

    Setting file_;
    host::HostMachine machine_;
};

/// The prose of a report, which is checked to offer no device.
inline std::string why_no_devices(const FakeFirmware& firmware) {
    const Report report(firmware);
    CHECK(report.devices().empty());
    return report.prose();
}

}  // namespace perfcore::testing
