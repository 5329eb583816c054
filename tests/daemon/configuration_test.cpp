#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

Finished check_thunderx2(const std::string& config) {
    const Scratch folder;
    return run_perfcored(
        {"--check", "--emulate", "thunderx2", "--config", folder.write("site.toml", config)});
}

}  // namespace

TEST_CASE("A bad configuration is refused with its file, line and key") {
    const std::string policy = "# a comment\n[[policy]]\npmu = 'uncore_*'\n";
    const std::string device = "[[device]]\ndriver = 'thunderx2'\nblock = 'l3c'\n";
    const std::vector<std::pair<std::string, std::string>> mistakes{
        {policy + "mux_intervall = '4ms'", "site.toml:4: key 'mux_intervall': unknown key"},
        {policy + "mux_intervall = '4ms'", "Did you mean 'mux_interval'?"},
        {policy + "mux = 'sometimes'",
         R"(site.toml:4: key 'mux': 'sometimes' is not one of "rotate", "spread", "off")"},
        {policy + "mux = false", "site.toml:4: key 'mux': expected one of"},
        {policy + "mux = off", "site.toml:4: 'mux = off' is not valid TOML"},
        {policy + "share = f\n", "expected 'false', saw 'f'"},
        {policy + "mux_interval = 4",
         "site.toml:4: key 'mux_interval': expected a duration with its unit (ns, us, ms"},
        {policy + "mux_interval = '4'", "site.toml:4: key 'mux_interval': '4' is not a duration"},
        {policy + "mux_interval = '0ms'", "site.toml:4: key 'mux_interval': '0ms' is not between"},
        {policy + "counters = 0", "site.toml:4: key 'counters': 0 is not between"},
        {policy + "counters = '4'", "site.toml:4: key 'counters': expected a whole number"},
        {policy + "share = 'no'", "site.toml:4: key 'share': expected true or false"},
        {policy + "write_limit = true", "site.toml:4: key 'write_limit': expected { writes"},
        {policy + "write_limit = []", "site.toml:4: key 'write_limit': the list is empty"},
        {policy + "write_limit = { writes = 16 }",
         "site.toml:4: key 'write_limit': the key 'per' is missing"},
        {policy + "write_limit = [\n{ writes = 16, per = '1s', burst = 2 }]",
         "site.toml:5: key 'burst': unknown key"},
        {policy + "pmu = 'again'", "site.toml:4: "},
        {"[[policy]]\nmux = 'off'", "site.toml:1: key 'policy': the key 'pmu' is missing"},
        {"[policy]\npmu = '*'", "site.toml:1: key 'policy': expected [[policy]]"},
        {"[[polcy]]", "site.toml:1: key 'polcy': unknown key"},
        {"[daemon]\nsoket = '/x'", "site.toml:2: key 'soket': unknown key"},
        {"[[daemon]]", "site.toml:1: key 'daemon': expected a table"},
        {"[emulator]\nsockets = ['0-1', '1']", "site.toml:2: key 'sockets': CPU 1 is in two sockets"},
        {"[emulator.models.l3c_0]\ndepth = 4", "site.toml:2: key 'depth': unknown key"},
        {"[[device]]\ndriver = 'thunder'", "site.toml:2: key 'driver': 'thunder' is not one of"},
        {device + "socket = 5\nbus = { type = 'emulator', model = 'l3c_9' }", "site.toml:"},
        {device + "socket = 0\nbus = { type = 'emulator', model = 'l3c_0' }",
         "site.toml:5: key 'model': another device drives"},
        {device + "socket = 0\nbus = { type = 'emulator', model = 'x' }\n[emulator.models.x]\ntype = "
                  "'thunderx2_dmc'",
         "site.toml:1: key 'device': The emulated device accepts no read at 0xa8"},
        {device + "socket = 0\nbus = { type = 'emulator', model = 'x' }\n[emulator.models.x]\ntype = "
                  "'thunderx2_l3c'",
         "site.toml:1: key 'device': there is a PMU named uncore_l3c_0 already"},
        {std::string(2 << 20, '#'), "over the limit of 1 MiB"},
    };
    for (const auto& [config, message] : mistakes) {
        const Finished run = check_thunderx2(config);
        CHECK(run.status == 1);
        CHECK_THAT(run.output(), has_text(message));
    }
}

TEST_CASE("A file as Windows saves it and as people type it means what it says") {
    TestDaemon daemon({"thunderx2",
                       "\xEF\xBB\xBF[[policy]]\r\n\tpmu = \"uncore_l3c_0\"  \r\nmux = "
                       "\"Spread\"\r\nmux_interval = \"8 ms\"\r\n"
                       "write_limit = { writes = 1_000, per = \"0.1s\" }"});
    CHECK(daemon.connect().call("list")["pmus"][0]["policy"] ==
          Json::parse(R"({"mux": "spread", "mux_interval": 8000000,
        "write_limit": [{"writes": 1000, "per": 100000000}], "counters": 4, "share": true})"));
}

TEST_CASE("Later files override earlier ones, key by key") {
    const Scratch folder;
    const Finished run =
        run_perfcored({"--check", "--emulate", "generic", "--config",
                       folder.write("a.toml", "[[policy]]\npmu = 'emu_*'\nmux = 'off'\ncounters = 2"),
                       "--config", folder.write("b.toml", "[[policy]]\npmu = '*cpu'\nmux = 'spread'")});
    CHECK(run.status == 0);
    CHECK_THAT(run.output(),
               has_text(fmt::format("spread         from {}/b.toml:3", folder.root().native())));
    CHECK_THAT(run.output(),
               has_text(fmt::format("2              from {}/a.toml:4", folder.root().native())));
}

TEST_CASE("A policy that matches no PMU is pointed out") {
    const Finished run = check_thunderx2("[[policy]]\npmu = 'uncore_l3c'\nmux = 'spread'");
    CHECK(run.status == 0);
    CHECK_THAT(run.output(),
               has_text("site.toml:2: key 'pmu': 'uncore_l3c' matches no PMU") && has_text("'uncore_l3c_0'"));
}

TEST_CASE("A user's own machine file runs") {
    const Scratch folder;
    const auto machine = folder.write("small.toml", R"(
        [emulator]
        sockets = ["2", "5-6"]
        models.core = { type = "emu_cpu", counters = 2 }
        [[device]]
        driver = "emu_cpu"
        bus = { type = "emulator", model = "core" })");
    Connected rig({machine});
    const Json pmu = rig.call("list")["pmus"][0];
    CHECK(pmu["cpus"] == Json{2, 5, 6});
    CHECK(pmu["counters"] == 2);
    CHECK(rig.outcome("open", {{"event", "cycles"}, {"cpu", 3}}) == "ENODEV");
    const Handle handle = rig.open("cycles");
    rig.advance(1s);
    CHECK(rig.read(handle)["value"] == 2'000'000'000);
}

TEST_CASE("A bad command line is explained") {
    const Scratch folder;
    const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes{
        {{"--clock", "manual"}, "--emulate"},
        {{"--emulate", "thunderx"}, "Did you mean 'thunderx2'?"},
        {{"--emulate", folder.write("empty.toml", "")}, "needs an [emulator] table"},
        {{"--config", folder.root() / "missing.toml"}, "No such file"},
        {{"--config", folder.write("machine.toml", "[emulator]\nsockets = ['0']")},
         "machine.toml:1: key 'emulator': this table needs --emulate"},
    };
    for (auto [arguments, message] : mistakes) {
        arguments.emplace_back("--check");
        const Finished run = run_perfcored(arguments);
        CHECK(run.status != 0);
        CHECK_THAT(run.output(), has_text(message));
    }
}

}  // namespace perfcore::testing
