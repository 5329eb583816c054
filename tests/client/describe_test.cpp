#include "client/cli/inspect/describe.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::cli {
namespace {

using namespace std::chrono_literals;
using testing::has_text;

const proto::Policy cautious{.mux = "off", .write_limit = {{16, 250ms}}};

const std::vector<proto::Pmu> two_pmus{
    {.name = "l3_0",
     .driver = "tx2",
     .emulated = true,
     .uncore = true,
     .socket = 0,
     .cpus = {0},
     .counters = 4,
     .formats = {{"event", "config:0-4"}},
     .events = {{.name = "read_hit", .encoding = "event=0x17"},
                {.name = "bw", .encoding = "event=1", .unit = "MiB"}},
     .policy = cautious},
    {.name = "tracepoint",
     .driver = "host",
     .cpus = {0, 1},
     .events = {{.name = "sched:sched_switch"}, {.name = "sched:sched_wakeup"}, {.name = "irq:softirq_exit"}},
     .policy = {.mux = "rotate", .mux_interval = 4ms}}};

TEST_CASE("list shows each PMU, and only counts tracepoints") {
    const std::string text = describe_pmus(two_pmus, "");
    CHECK(
        text.starts_with("l3_0 (emulated)\n"
                         "  driver    tx2\n"
                         "  cpus      0 (uncore, socket 0)\n"
                         "  counters  4\n"
                         "  policy    mux off, at most 16 writes per 250ms, sharing on\n"
                         "  terms     event = config:0-4\n"
                         "  events    l3_0/read_hit/  event=0x17\n"
                         "            l3_0/bw/        event=1  [MiB]\n"));
    CHECK_THAT(text, has_text("3 tracepoints in 2 subsystems") && !has_text("sched_switch"));
}

TEST_CASE("a pattern selects PMUs or events") {
    CHECK_THAT(describe_pmus(two_pmus, "sched:"),
               has_text("sched:sched_switch") && !has_text("irq") && !has_text("l3_0"));
    CHECK_THAT(describe_pmus(two_pmus, "tracepoint"), has_text("irq:softirq_exit"));
    CHECK_THAT(describe_pmus(two_pmus, "READ_*"), has_text("read_hit") && !has_text("bw"));
    CHECK_THAT(testing::refusal_of([] { describe_pmus(two_pmus, "read_hti"); }), has_text("'read_hit'"));
}

TEST_CASE("status shows holders, waiters, the budget and totals") {
    const proto::InstanceStatus instance{
        .cpu = 0,
        .budget = {{16, 250ms, 12}},
        .running =
            {{.event = "l3_0/a/", .pinned = true, .counter = 2, .sharers = 3, .clients = {{41, 1000}}}},
        .waiting = {{.event = "l3_0/b/", .reason = "Mux is off.", .sharers = 1}},
        .waiting_groups = 70};
    const std::vector<proto::PmuStatus> pmus{{"l3_0", true, cautious, {4, 1, 9, 0, 12, 2}, 73, {instance}}};
    CHECK(describe_status(pmus) ==
          "l3_0 (emulated)\n"
          "  policy    mux off, at most 16 writes per 250ms, sharing on\n"
          "  open      73 events\n"
          "  totals    4 adds, 1 del, 9 reads, 12 writes, 0 rotations, 2 deferred\n"
          "  CPU 0\n"
          "    budget      12 of 16 writes used in the last 250ms\n"
          "    counter 2   l3_0/a/, pinned, shared by 3 events, opened by pid 41 (uid 1000)\n"
          "    waiting     l3_0/b/: Mux is off.\n"
          "    waiting     70 groups in all\n");
}

}  // namespace
}  // namespace perfcore::cli
