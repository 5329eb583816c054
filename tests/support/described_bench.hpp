#pragma once

#include <string>
#include <vector>

#include "backends/described/described.hpp"
#include "base/data/toml_file.hpp"
#include "proto/events/resolver.hpp"
#include "tests/support/bare_machine.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tapped_bus.hpp"

namespace perfcore::testing {

/// A model named `name`, and the device that drives it under the same name. The model may be of another
/// description, to play hardware that is not as described.
inline std::string described_device(const std::string& name, const std::string& description,
                                    const std::string& of_model = "") {
    return fmt::format(
        "[emulator.models.{0}]\ntype = 'described'\ndescription = '{2}'\n"
        "[[device]]\ndriver = 'described'\nname = '{0}'\ndescription = '{1}'\nsocket = 0\n"
        "bus = {{ type = 'emulator', model = '{0}' }}\n",
        name, description, of_model.empty() ? description : of_model);
}

/// The driver and the model with no core above them, and a tap on the bus between them.
class DescribedBench final : public TappedBus {
public:
    /// From a shipped name, or the text of a description.
    explicit DescribedBench(const std::string& description, bool junk = false)
        : bare_(data::parse_toml(fmt::format("[emulator]\nsockets = ['0']\njunk = {}\n{}", junk,
                                             described_device("dut", named(description))),
                                 "bench")) {
        attach(*model().mmio(std::nullopt));
    }

    void probe() { pmus_ = described::probe({bare_.device(), *this, bare_.machine, clock}); }
    NamedPmu& pmu() { return *pmus_.front(); }
    PmuInstance& instance() { return pmu().instance(Cpu{0}); }
    emulator::Model& model() { return bare_.model(); }
    emulator::Inspection inspection() { return model().inspect("dut", Cpu{0}); }

    EventCode code_of(const std::string& terms) {
        const events::NamedCatalog catalog{"dut", &pmu().catalog()};
        return events::resolve("dut/" + terms + "/", {&catalog, 1}).front().code;
    }
    Binding bind(const std::string& terms, CounterIndex counter) {
        return {events_.emplace_back(pmu().event_init({.code = code_of(terms)}, nullptr)).get(), counter};
    }
    /// The writes that it makes.
    Accesses apply(const Change& change) {
        writes.clear();
        instance().apply(change);
        return writes;
    }
    std::uint64_t raw(Binding binding) { return instance().read(binding, {}).raw; }

private:
    std::string named(const std::string& description) const {
        if (description.find('\n') == std::string::npos) return description;
        return folder_.write("dut.toml", description);
    }

    Scratch folder_;
    BareMachine bare_;
    DevicePmus pmus_;
    std::vector<std::unique_ptr<PmuEvent>> events_;

public:
    ManualClock& clock = bare_.clock;
};

}  // namespace perfcore::testing
