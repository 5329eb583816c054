#include "backends/thunderx2/thunderx2.hpp"

#include <array>

#include "backends/thunderx2/blocks.hpp"
#include "base/data/shipped.hpp"
#include "base/error.hpp"
#include "core/driver/basic_pmu.hpp"
#include "proto/events/event_table.hpp"

namespace perfcore::thunderx2 {
namespace {

struct Block {
    const char* name;
    std::uint32_t bytes;  ///< to the end of its last register
    unsigned counters;
    unsigned bits;
    /// Tiles or channels behind the one window. Only firmware can switch it, so like Linux we count the
    /// default copy and multiply, which assumes that traffic is spread evenly.
    std::uint32_t copies;
    std::uint32_t last_event;
    /// An event that counts 16-byte units, and is reported in 64-byte transfers.
    std::optional<std::uint32_t> counts_quarters;
    Writes one_turn;
    Writes one_swap;
    std::unique_ptr<PmuInstance> (*make)(std::shared_ptr<bus::Mmio>, const Clock&);
};

constexpr std::array blocks{
    Block{"l3c", 0xC8, l3c_counters, 32, 16, 0x17, std::nullopt, {2}, {1}, make_l3c},
    Block{"dmc", 0x268, dmc_counters, 32, 8, 0x0F, 0x0D, {2}, {1}, make_dmc},
    Block{"ccpi2", 0x138, ccpi2_counters, 64, 1, 0x1FF, std::nullopt, {5}, {3}, make_ccpi2},
};

// Above one event in every cycle of any ThunderX2 clock. A 32-bit counter then needs a second to wrap.
constexpr std::uint64_t peak_per_second = std::uint64_t{1} << 32;

class BlockPmu final : public BasicPmu {
public:
    BlockPmu(const Block& block, int socket)
        : BasicPmu({.name = fmt::format("uncore_{}_{}", block.name, socket),
                    .driver = "thunderx2",
                    .socket = socket,
                    .uncore = true,
                    .counters = block.counters,
                    .restrictions = {.no_tasks = EINVAL, .no_sampling = EINVAL, .no_exclude = EINVAL},
                    .one_turn = block.one_turn,
                    .one_swap = block.one_swap},
                   data::catalog_from(data::shipped_file("events/thunderx2.toml").at(block.name))),
          block_(block) {}

    std::unique_ptr<PmuEvent> event_init(const EventAttr& attr, PmuEvent* /*leader*/) override {
        const std::uint64_t id = attr.code.config[0];
        if (id > block_.last_event) {
            throw Refusal(EINVAL, "{} has no event {:#x}; choose one up to {:#x}.", info().name, id,
                          block_.last_event);
        }
        auto event = std::make_unique<BlockEvent>();
        event->id = static_cast<std::uint32_t>(id);
        event->allowed_counters = first_counters(block_.counters);
        event->shape = {.bits = block_.bits,
                        .peak_per_second = peak_per_second,
                        .divisor = id == block_.counts_quarters ? 4U : 1U,
                        .multiplier = block_.copies};
        return event;
    }

private:
    const Block& block_;
};

}  // namespace

DevicePmus probe(const Probe& probe) {
    probe.device.allow_only({"driver", "bus", "block", "socket"});
    const Block& block =
        blocks[probe.device.at("block").choice({blocks[0].name, blocks[1].name, blocks[2].name})];
    auto pmu = std::make_unique<BlockPmu>(block, probe.socket());
    const Cpu cpu = probe.first_cpu_of_socket();
    pmu->add_instance(
        cpu, block.make(probe.buses.open_mmio(probe.device.at("bus"), {.bytes = block.bytes}), probe.clock));
    DevicePmus pmus;
    pmus.push_back(std::move(pmu));
    return pmus;
}

}  // namespace perfcore::thunderx2
