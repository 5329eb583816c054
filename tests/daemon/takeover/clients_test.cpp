// What clients see of a takeover: nothing, but that a page ends.

#include <csignal>

#include <sys/ioctl.h>

#include "perfcore/client.hpp"
#include "tests/support/cpu_rig.hpp"
#include "tests/support/error_of.hpp"
#include "tests/support/needs.hpp"
#include "tests/support/perf_runs.hpp"
#include "tests/support/real_tasks.hpp"
#include "tests/support/scraper.hpp"

namespace perfcore::testing {
namespace {

/// Until the daemon has taken all that was sent, and holds it itself.
void await_receipt(const Wire& wire) {
    wait_until(
        [&] {
            int unread = 0;
            return ::ioctl(wire.fd(), TIOCOUTQ, &unread) == 0 && unread == 0;
        },
        "the daemon to read");
}

}  // namespace

TEST_CASE("Across 100 takeovers stat, export and exec carry on, and count exactly") {
    Connected rig({.machine = "sandybridge-ep"});
    const std::string event = "uncore_imc_0/event=1/";
    rig.set_rate(event, 1e6);
    const Scratch folder;
    const std::string go = folder.root() / "go";
    const std::string waiting = "echo counting; until [ -e " + go + " ]; do sleep 0.05; done";
    Process stat(rig.perfcore(Words{"stat", "-x;", "-C", "0", "-e", event} + shell(waiting)));
    Process perf(rig.perfcore(Words{"exec", "--", "perf", "stat", "-x;", "-C", "0", "-e",
                                    as_offered("uncore_imc") + "_0/event=1/", "--"} +
                              shell(waiting)));
    const RunningExporter exporter(rig.perfcore({"export", "-I", "100", "-e", event}));
    stat.await("counting");
    perf.await("counting");
    const std::string instance = rig.call("hello")["instance"];

    for (int i = 0; i < 100; ++i) {
        rig.take_over();
        rig.advance(10ms);
    }
    folder.write("go", "");
    for (Process* counter : {&stat, &perf}) {
        const CsvRow row = csv_rows(counter->finish()).at(0);
        CHECK(row.value == "1000000");
        CHECK(row.percent == 100);
    }
    const Samples samples =
        exporter.await(R"(perfcore_events_total{event="event=1",pmu="uncore_imc_0",socket="0"})", 1e6);
    CHECK(samples.at("perfcore_daemon_restarts_total") == 0);
    CHECK(rig.call("hello")["instance"] == instance);
}

TEST_CASE_METHOD(CpuRig, "A request that is cut at any byte is answered once") {
    const std::string line = request_line("open", {{"event", "emu_cpu/event=1,name=\u00e4/"}});
    Wire wire = connect();
    for (const char byte : line) {
        wire.send({&byte, 1});
        await_receipt(wire);
        take_over();
    }
    wire.send(request_line("hello"));
    CHECK(wire.receive().contains("id"));
    CHECK(wire.receive()["result"].contains("protocol"));
}

TEST_CASE("The rest of a line that was too long is still dropped") {
    Connected rig({.machine = "generic", .config = "[limits]\nmax_line_bytes = 1024\n"});
    rig.send(std::string(2000, 'x'));
    CHECK_THAT(verdict_of(rig.receive()), has_text("E2BIG"));
    rig.take_over();
    rig.send("xxx\n");
    CHECK(rig.call("hello")["protocol"] == 1);
}

TEST_CASE("A batch whose answers are backed up is answered whole, and in order") {
    Connected rig({.machine = "generic", .config = "[limits]\nmax_queued_bytes = 65536\n"});
    const Handle event = rig.open("cycles");
    const Json subscription = rig.call("subscribe", {{"handles", {event}}, {"interval", ms}})["subscription"];
    Json batch;
    constexpr std::size_t requests = 8000;
    for (std::size_t id = 0; id < requests; ++id)
        batch.push_back({{"jsonrpc", "2.0"}, {"id", id}, {"method", "hello"}});
    rig.send(batch.dump() + '\n');
    wait_until(
        [&] {
            int unread = 0;
            return ::ioctl(rig.fd(), FIONREAD, &unread) == 0 && unread > 0;
        },
        "the first answers");
    rig.connect().advance(1ms);
    rig.take_over();
    rig.take_over();

    const Json answers = rig.receive();
    REQUIRE(answers.size() == requests);
    std::size_t in_order = 0;
    for (const Json& answer : answers) in_order += answer["id"] == in_order ? 1U : 0U;
    CHECK(in_order == requests);
    CHECK(rig.outcome("unsubscribe", {{"subscription", subscription}}) == "ok");
}

TEST_CASE("A page ends, and can be published again") {
    CpuRig rig;
    client::Client client(rig.socket());
    const client::Event event = client.open({.event = "instructions"});
    client::Page page = client.publish({event}, 1ms);
    rig.advance(1ms);
    rig.take_over();
    CHECK_THAT(error_of([&] { page.read(0); }), has_text("ECONNRESET") && has_text("publish_again"));

    page.publish_again();
    CHECK(page.read(0).value == 1 * ms);
    rig.advance(1ms);
    CHECK(page.read(0).value == 2 * ms);
}

TEST_CASE("Rights are judged afresh, and what a user holds counts against the new limits") {
    NEEDS_ROOT()
    const auto grant = [](const User& user, const std::string& pmus) {
        return fmt::format("[[access]]\nusers = [{}]\npmus = {}\nsystem_wide = true\nkernel = true\n",
                           user.uid, pmus);
    };
    CpuRig rig(grant(alice, "'*'") + grant(bob, "'*'"));
    UserClient kept(rig, alice);
    UserClient dismissed(rig, bob);
    const Handle allowed = kept->open("cpu-clock");
    const Handle forbidden = kept->open("instructions");
    kept->open("dummy");
    dismissed->open("instructions");
    CHECK_THAT(verdict_of(kept->ask("takeover")), has_text("EACCES: Only root and the daemon's own user"));
    rig.advance(1ms);

    rig.take_over(grant(alice, "'software'") + "[limits]\nmax_events = 2\n");
    rig.advance(1ms);
    CHECK(Totals::of(kept->read(allowed)) == Totals::unbroken(2 * ms));
    CHECK(Totals::of(kept->read(forbidden)) == Totals::unbroken(1 * ms));
    CHECK(kept->read(forbidden)["state"] == "error");
    CHECK(kept->open_outcome("dummy") == "EMFILE");
    CHECK_THAT(verdict_of(dismissed->receive()), has_text("EACCES"));
    CHECK(dismissed->receive().is_null());
    CHECK(rig.inspect("emu_cpu")["counting"] == false);

    rig.take_over();
    CHECK(Totals::of(kept->read(forbidden)) == Totals::unbroken(1 * ms));
}

}  // namespace perfcore::testing
