// The driver of an invented mailbox unit. Its two counters are programmed through one command register, which
// no description can express.

#include <perfcore/plugin.hpp>

#include "events.toml.hpp"
#include "model.hpp"

namespace {

using namespace perfcore;

constexpr unsigned counters = 2;
constexpr std::uint32_t mailbox_id = 0x4d42'0001;
constexpr bus::Reg32 id_register{0x00};
constexpr bus::Reg32 command_register{
    0x04};  // It takes a counter in bits 15:8, and its event, or 0, in bits 7:0.
bus::Reg32 event_register(CounterIndex n) { return {0x10 + (4 * n)}; }
bus::Reg32 count_register(CounterIndex n) { return {0x20 + (4 * n)}; }

struct MailboxEvent final : PmuEvent {
    std::uint32_t number = 0;
};

class MailboxCounters final : public IndependentCounters {
public:
    MailboxCounters(const Clock& clock, std::shared_ptr<bus::Mmio> window)
        : IndependentCounters(clock, {.add = Writes{1}, .del = Writes{1}, .add_replaces = true}),
          registers_(std::move(window), meter()) {
        if (const std::uint32_t id = registers_.read(id_register); id != mailbox_id)
            throw Refusal(EIO, "The device's id is {:#x}, so it is no mailbox; check its address.", id);
        forget_state();
    }

    Reading read(Binding binding, OperationId /*operation*/) override {
        return {registers_.read(count_register(binding.counter))};
    }
    void read_controls(std::span<const Binding> bindings, Controls& controls) override {
        for (const Binding binding : bindings)
            controls.push_back(Control::read(registers_, "EVENT", event_register(binding.counter)));
    }
    CounterSource source_of(Binding binding) const override {
        return {NamedRegister::of("COUNT", count_register(binding.counter)), ""};
    }
    void forget_state() override {
        find_leftovers(first_counters(counters),
                       [&](CounterIndex n) { return registers_.read(event_register(n)) != 0; });
    }

private:
    void add(Binding binding) override {
        registers_.write(command_register,
                         (binding.counter << 8U) | static_cast<MailboxEvent*>(binding.event)->number);
    }
    void del(Binding binding) override { registers_.write(command_register, binding.counter << 8U); }

    MeteredMmio registers_;
};

class MailboxPmu final : public BasicPmu {
public:
    using BasicPmu::BasicPmu;

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        const std::uint64_t number = attr.code.config[0];
        if (number < 1 || number > 3 || attr.code.config != EventCode{.config = {number}}.config)
            throw Refusal(ENOENT, "{} has no such event; choose one from 'perfcore list'.", info().name);
        auto event = std::make_unique<MailboxEvent>();
        event->number = static_cast<std::uint32_t>(number);
        event->shape = {.bits = 32, .peak_per_second = 2'000'000'000};
        event->allowed_counters = first_counters(counters);
        return event;
    }
};

DevicePmus probe_mailbox(const Probe& probe) {
    probe.device.allow_only({"driver", "socket", "bus"});
    auto pmu = std::make_unique<MailboxPmu>(
        PmuInfo{.name = fmt::format("mailbox_{}", probe.socket()),
                .driver = "mailbox",
                .socket = probe.socket(),
                .uncore = true,
                .counters = counters,
                .restrictions = {.no_tasks = EINVAL, .no_sampling = EINVAL, .no_exclude = EINVAL},
                .one_turn = Writes{2},
                .one_swap = Writes{1}},
        data::catalog_from(events_toml()));
    auto window = probe.buses.open_mmio(probe.device.at("bus"), {.bytes = 0x28});
    pmu->add_instance(probe.first_cpu_of_socket(),
                      std::make_unique<MailboxCounters>(probe.clock, std::move(window)));
    return only(std::move(pmu));
}

}  // namespace

PERFCORE_PLUGIN(plugin) {
    plugin.drivers.push_back({"mailbox", probe_mailbox});
    plugin.models.push_back({"mailbox", make_mailbox_model});
}
