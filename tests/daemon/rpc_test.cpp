#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

std::string hello(int id) { return fmt::format(R"({{"jsonrpc":"2.0","id":{},"method":"hello"}})", id); }

}  // namespace

TEST_CASE("hello names the protocol, and an instance that is new at each start") {
    TestDaemon first({"generic"});
    TestDaemon second({"generic"});
    const Json greeting = first.connect().call("hello");
    CHECK(greeting["protocol"] == 1);
    CHECK(greeting["instance"] == first.connect().call("hello")["instance"]);
    CHECK(greeting["instance"] != second.connect().call("hello")["instance"]);
}

TEST_CASE("A bad line gets a JSON-RPC error and the connection lives on") {
    Connected rig({"generic"});
    const Handle handle = rig.open("cpu-clock");
    const std::vector<std::tuple<std::string, int, std::string>> bad_lines{
        {"{\"jsonrpc\":", -32700, "not JSON"},
        {"hello", -32700, "not JSON"},
        {"\"\xff\xfe\"", -32700, "not JSON"},
        {"1e999", -32700, "not JSON"},
        {hello(1) + hello(2), -32700, "one whole message a line"},
        {"42", -32600, "not a JSON-RPC request"},
        {"[]", -32600, "not a JSON-RPC request"},
        {R"({"id":1,"method":"hello"})", -32600, "not a JSON-RPC request"},
        {R"({"jsonrpc":"2.0","id":{},"method":"hello"})", -32600, "not a JSON-RPC request"},
        {R"({"jsonrpc":"2.0","id":1,"method":7})", -32600, "not a JSON-RPC request"},
        {std::string(100'000, '['), -32600, "32 levels"},
        {std::string(3 << 20, 'x'), -32600, "1 MiB"},
        {R"({"jsonrpc":"2.0","id":1,"method":"opne"})", -32601, "Did you mean 'open'?"},
        {R"({"jsonrpc":"2.0","id":1,"method":"open"})", -32602, "'event' of open must be given"},
        {R"({"jsonrpc":"2.0","id":1,"method":"open","params":["cpu-clock"]})", -32602, "by name"},
        {R"({"jsonrpc":"2.0","id":1,"method":"open","params":{"event":"dummy","pined":true}})", -32602,
         "Did you mean 'pinned'"},
        {R"({"jsonrpc":"2.0","id":1,"method":"open","params":{"event":"dummy","cpu":"0"}})", -32602, "'cpu'"},
        {R"({"jsonrpc":"2.0","id":1,"method":"open","params":{"event":"dummy","cpu":4294967296}})", -32602,
         "'cpu'"},
        {R"({"jsonrpc":"2.0","id":1,"method":"open","params":{"event":"dummy","exclude":["os"]}})", -32602,
         "\"kernel\""},
        {R"({"jsonrpc":"2.0","id":1,"method":"read","params":{"handles":1}})", -32602, "a list"},
        {R"({"jsonrpc":"2.0","id":1,"method":"emulator.advance","params":{"ns":1.5}})", -32602,
         "whole number"},
    };
    for (const auto& [line, code, words] : bad_lines) {
        CAPTURE(line.substr(0, 100));
        rig.send(line + '\n');
        const Json error = rig.receive()["error"];
        CHECK(error["code"] == code);
        CHECK_THAT(error["message"], has_text(words));
        CHECK(error["data"]["errno"].is_string());
        CHECK(rig.read(handle)["state"] == "active");
    }
}

TEST_CASE("Requests are answered in order, however they are cut up") {
    Connected rig({"generic"});
    SECTION("pipelined") {
        std::string lines;
        for (int id = 0; id < 5000; ++id) lines += hello(id) + '\n';
        rig.send(lines);
        for (int id = 0; id < 5000; ++id) REQUIRE(rig.receive()["id"] == id);
    }
    SECTION("a byte at a time, with a byte-order mark, CRLF and blank lines") {
        for (const char byte : "\xEF\xBB\xBF" + hello(1) + "\r\n\r\n  \n" + hello(2) + "\r\n")
            rig.send({&byte, 1});
        CHECK(rig.receive()["id"] == 1);
        CHECK(rig.receive()["id"] == 2);
    }
    SECTION("with no last newline, from a client that has stopped sending") {
        rig.send(hello(1) + '\n' + hello(2));
        rig.stop_sending();
        CHECK(rig.receive()["id"] == 1);
        CHECK(rig.receive()["id"] == 2);
        CHECK(rig.receive().is_null());
    }
    SECTION("with brackets in a string, which are no nesting") {
        rig.send(fmt::format(R"({{"jsonrpc":"2.0","id":"\"{}","method":"hello"}})", std::string(99, '[')) +
                 '\n');
        CHECK(rig.receive().contains("result"));
    }
}

TEST_CASE("A batch gets one line, with no entry for a request without an id") {
    Connected rig({"generic"});
    rig.send(R"([{"jsonrpc":"2.0","id":"a","method":"open","params":{"event":"cpu-clock"}},)"
             R"({"jsonrpc":"2.0","method":"subscribe","params":{"handles":[1],"interval":1000000}},)"
             R"({"jsonrpc":"2.0","method":"emulator.advance","params":{"ns":1e6}}, 5,)"
             R"({"jsonrpc":"2.0","id":"b","method":"read","params":{"handles":[1]}}])"
             "\n");
    const Json replies = rig.receive();
    REQUIRE(replies.size() == 3);
    CHECK(replies[0]["result"]["handle"] == 1);
    CHECK(replies[1]["error"]["code"] == -32600);
    CHECK(replies[2]["result"]["counts"][0]["value"] == 1'000'000);
    CHECK(rig.receive()["method"] == "reading");  // held back until the batch's line had ended

    rig.send(R"([{"jsonrpc":"2.0","method":"nothing"}])"
             "\n" +
             hello(9) + '\n');
    CHECK(rig.receive()["id"] == 9);
}

TEST_CASE("A client that does not read holds up nobody, and loses no reply") {
    TestDaemon daemon({"thunderx2", "[daemon]\nmax_queued_bytes = 4096\n"});
    Wire slow = daemon.connect();
    std::string lines;
    for (int id = 0; id < 300; ++id)
        lines += fmt::format(R"({{"jsonrpc":"2.0","id":{},"method":"list"}})", id) + '\n';
    slow.send(lines);
    CHECK(daemon.connect().call("hello")["protocol"] == 1);
    for (int id = 0; id < 300; ++id) REQUIRE(slow.receive()["id"] == id);
}

TEST_CASE("Handles belong to their connection") {
    TestDaemon daemon({"generic"});
    Wire owner = daemon.connect();
    Wire other = daemon.connect();
    const Handle handle = owner.open("cpu-clock");
    for (const char* method : {"enable", "disable", "reset", "close"})
        CHECK(other.outcome(method, {{"handle", handle}}) == "EBADF");
    CHECK(other.outcome("read", {{"handles", {handle}}}) == "EBADF");
    CHECK(other.outcome("open", {{"event", "dummy"}, {"leader", handle}}) == "EBADF");

    owner.close(handle);
    CHECK(owner.open("cpu-clock") != handle);
    CHECK(owner.outcome("close", {{"handle", handle}}) == "EBADF");
}

TEST_CASE("A count beyond a double's precision arrives exact") {
    Connected rig({"thunderx2"});
    rig.set_rate("uncore_ccpi2_0/req_pktsent/", 4'000'000'001);
    const Handle handle = rig.open("uncore_ccpi2_0/req_pktsent/");
    for (int day = 0; day < 30; ++day) rig.advance(24h);
    rig.advance(1s);
    CHECK(rig.read(handle)["value"].get<std::uint64_t>() == 4'000'000'001ULL * (30 * 86'400 + 1));
}

TEST_CASE("A mistyped or ambiguous event is explained") {
    Connected rig({"thunderx2"});
    const auto error_of = [&](const char* event) { return rig.ask("open", {{"event", event}})["error"]; };
    CHECK_THAT(error_of("uncore_l3c_0/read_hti/")["message"], has_text("read_hit"));
    CHECK(error_of("uncore_l3c_0/read_hti/")["data"] == Json{{"errno", "ENOENT"}});
    CHECK_THAT(error_of("uncore_l3_0/read_hit/")["message"], has_text("uncore_l3c_0"));
    CHECK_THAT(error_of("read_hit")["message"], has_text("stands for 2 events"));
    CHECK(error_of("cycles")["data"]["unsupported"] == true);
    CHECK(rig.call("resolve", {{"event", "read_hit"}})["matches"][1]["pmu"] == "uncore_l3c_1");
}

TEST_CASE("The emulator's methods say when they do not apply") {
    TestDaemon real({});
    CHECK_THAT(real.connect().ask("emulator.advance", {{"ns", 1}})["error"]["message"],
               has_text("--emulate"));

    TestDaemon emulated({.machine = "thunderx2", .manual_clock = false});
    Wire wire = emulated.connect();
    CHECK_THAT(wire.ask("emulator.advance", {{"ns", 1}})["error"]["message"], has_text("--clock manual"));
    CHECK(wire.outcome("emulator.set_rate", {{"event", "uncore_l3c_0/read_hit/"}, {"per_second", 1e12}}) ==
          "EINVAL");
    CHECK(wire.outcome("emulator.set_rate", {{"event", "cpu-clock"}, {"per_second", 1}}) == "EINVAL");
    CHECK(wire.outcome("emulator.inspect", {{"pmu", "uncore_l3c_2"}}) == "ENOENT");
    CHECK(wire.outcome("emulator.run_task", {{"pid", 1}, {"cpu", 8}}) == "EINVAL");
}

TEST_CASE("A NUL, params that are no structure and a long id get what JSON-RPC 2.0 says") {
    Connected rig({"generic"});
    const std::string hello = R"({"jsonrpc":"2.0","id":1,"method":"hello")";
    for (const std::string& line : {hello + '}' + '\0' + "x\n", '[' + hello + "}]" + '\0' + '\n'}) {
        rig.send(line);
        CHECK(rig.receive()["error"]["code"] == -32700);
    }
    rig.send(hello + R"(,"params":"bar"})" + '\n');
    CHECK(rig.receive()["error"]["code"] == -32600);

    const std::string id = GENERATE("123456789012345678901234567890", "-1.10");
    const Finished answer =
        run({"sh", "-c", R"(echo "$0" | socat - "UNIX-CONNECT:$1")",
             R"({"params":{"id":1.5},"x:":[2,{}], "id" : )" + id + R"( ,"jsonrpc":"2.0","method":"hello"})",
             rig.socket()});
    CHECK_THAT(answer.out, has_text(R"("id":)" + id + ','));
}

}  // namespace perfcore::testing
