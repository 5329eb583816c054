// The answer to `read` is written straight into text, and a long one is sent in parts. Neither may show.

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

TEST_CASE("A read is answered alike whether it is plain or in a batch") {
    Connected rig({"generic"});
    rig.open("instructions", {{"leader", rig.open("cycles")}});
    for (int event = 1; event <= 8; ++event) rig.open(fmt::format("emu_cpu/event={}/", event));
    rig.advance(1s);

    const auto with_params = [](const std::string& params) {
        return fmt::format(R"({{"jsonrpc":"2.0","id":7,"method":"read","params":{}}})", params);
    };
    std::vector<std::string> requests{
        R"( { "params" : { "handles" : [ 3, 1 ] }, "method" : "read", "id" : -5, "jsonrpc" : "2.0" } )",
        R"({"jsonrpc":"2.0","id":7,"method":"re\u0061d","params":{"handle\u0073":[1]}})",
        R"({"jsonrpc":"2.0","id":18446744073709551615,"method":"read","params":{"handles":[1]}})",
        R"({"jsonrpc":"2.0","id":1.0,"method":"read","params":{"handles":[1]}})",
        R"({"jsonrpc":"2.0","id":1,"id":2,"method":"read","params":{"handles":[1]}})",
        R"({"jsonrpc":"1.0","id":1,"method":"read","params":{"handles":[1]}})",
        R"({"jsonrpc":"2.0","id":1,"method":"close","params":{"handles":[1]}})"};
    for (const char* params :
         {R"({"handles":[]})", R"({"handles":[2],"group":true})", R"({"handles":[2],"group":false})",
          R"({"handles":[2],"group":null})", R"({"handles":[2],"group":1})",
          R"({"handles":[2],"grope":true})", R"({"handles":[1],"handles":[2]})", R"({"handles":[1,99]})",
          R"({"handles":[-1]})", R"({"handles":[2.0]})", R"({"handles":[1,"2"]})",
          R"({"handles":[9223372036854775808]})"}) {
        requests.push_back(with_params(params));
    }
    for (const std::size_t size : {127U, 128U, 129U, 256U, 3000U}) {
        Handles handles(size);
        for (std::size_t i = 0; i < size; ++i) handles[i] = static_cast<Handle>(i % 10) + 1;
        requests.push_back(with_params(Json{{"handles", handles}}.dump()));
    }

    for (const std::string& request : requests) {
        CAPTURE(request.substr(0, 100));
        rig.send(fmt::format("{0}\n[{0}]\n", request));
        const Json plain = rig.receive();
        CHECK(plain.dump() == rig.receive().at(0).dump());
    }
}

TEST_CASE("Samples that fall due within a long read wait for the end of its line") {
    Connected rig({.machine = "generic", .manual_clock = false});
    const Handles handles(20'000, rig.open("cycles"));
    const Handle sampler = rig.open("cpu-clock", {{"sample_period", 1'000'000}});
    CHECK(rig.read(handles).size() == handles.size());
    rig.call("disable", {{"handle", sampler}});

    const std::uint64_t periods = rig.read(sampler)["value"].get<std::uint64_t>() / 1'000'000;
    std::uint64_t reported = 0;
    for (const Json& message : rig.notifications) reported += message["params"].value("samples", 1U);
    CHECK(periods > 1);
    CHECK(reported == periods);
}

}  // namespace perfcore::testing
