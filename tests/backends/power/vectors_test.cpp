#include <fstream>

#include "backends/power/constraints.hpp"
#include "backends/power/mmcr.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/power_rig.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::testing {
namespace {

using Words = std::vector<std::string>;

struct Member {
    std::uint64_t config = 0;
    Words exclude;
    std::uint64_t config1 = 0;
    std::string generic_name;

    bool excludes(const char* what) const { return std::ranges::count(exclude, what) > 0; }
};

struct Vector {
    std::string name;
    PowerVariant machine;
    std::vector<Member> members;
    std::vector<unsigned> pmcs;  ///< empty if the last member is refused with EINVAL
    power::Mmcrs mmcrs;
    bool task_bound = false;
};

std::uint64_t from_hex(const Json& text) { return std::stoull(text.get<std::string>(), nullptr, 16); }

Vector recorded_vector(const Json& json) {
    const std::map<std::string, std::uint32_t> pvrs{
        {"power8", power8_pvr}, {"power9", power9_pvr}, {"power10", power10_pvr}};
    Vector vector{.name = json["name"],
                  .machine = {.pvr = pvrs.at(json["generation"]), .bare_metal = json["mode"] == "bare_metal"},
                  .task_bound = true};
    for (const Json& event : json["events"]) {
        Member& member = vector.members.emplace_back(Member{
            from_hex(event["config"]), event["exclude"].get<Words>(), from_hex(event.value("config1", "0"))});
        if (event["type"] == "hardware")
            member.generic_name = Words{"cycles", "instructions"}.at(member.config);
    }
    const Json& expect = json["expect"];
    if (!expect["accepted"].get<bool>()) {
        REQUIRE(expect["errno"].get<std::string>() == "EINVAL");
        REQUIRE(expect["failed_event"].get<std::size_t>() + 1 == vector.members.size());
        return vector;
    }
    vector.pmcs = expect["pmc"].get<std::vector<unsigned>>();
    vector.mmcrs = {from_hex(expect["mmcr0"]), from_hex(expect["mmcr1"]), from_hex(expect["mmcr2"]), 0,
                    from_hex(expect["mmcra"])};
    return vector;
}

std::vector<Vector> recorded_vectors() {
    const Json file =
        Json::parse(std::ifstream(PERFCORE_SOURCE_DIR "/tests/backends/power/data/linux-mmcr.json"));
    std::vector<Vector> vectors;
    std::ranges::transform(file["vectors"], std::back_inserter(vectors), recorded_vector);
    return vectors;
}

// The registers are MMCR0, MMCR1, MMCR2, MMCR3 and MMCRA.
std::vector<Vector> worked_vectors() {
    const PowerVariant p8{power8_pvr};
    const PowerVariant p9{power9_pvr};
    const PowerVariant p10{power10_pvr};
    const std::vector<Member> five{{0x10068}, {0x200FD}, {0x300F0}, {0x400F6}, {0x1E}};
    // clang-format off
    return {
        {"idle", p8, {{0x1E, {"idle"}}}, {1}, {0x06008010, 0x1E000000, 0x0400000000000000, 0, 0x40000000000}},
        {"two excludes", p8, {{0x1E, {"kernel"}}, {0x2, {"user"}}}, {1, 2},
         {0x0600C010, 0x1E020000, 0x8020000000000000, 0, 0x40000000000}},
        {"bare metal", {power8_pvr, true}, {{0x600F4, {"kernel"}}, {0x500FA, {"hv", "idle"}}}, {6, 5},
         {0x06004000, 0, 0x401000, 0, 0x40000000000}},
        {"alternative", p8, {{0x10068}, {0x1E054}}, {1, 4}, {0x0600C010, 0x6800000A, 0, 0, 0x40000000000}},
        {"five in a task", p8, five, {1, 2, 3, 4, 6}, {0x0600C000, 0x68FDF0F6, 0, 0, 0x40000000000}, true},
        {"five on a CPU", p8, five},
        {"marked", p8, {{0xD8B8}, {0x10401E0}}, {1, 4}, {0x0600C010, 0xD0000008B80000E0, 0, 0, 0x40000000003}},
        {"combine", p9, {{0x488C}, {0x4D05E}}, {1, 4}, {0x0600C010, 0x400D00808C00005E, 0, 0, 0x80000000000}},
        {"threshold", p9, {{0x343C0401E0}}, {4}, {0x06004010, 0xE0, 0, 0, 0x13471}},
        {"MMCR3", p10, {{0x600F4, {"idle"}}, {0x500FA, {"idle"}}, {0x3F00000001C040}}, {6, 5, 1},
         {0x0600C300, 0xC000000040000000, 0x402000, 0x03F0000000000000, 0x82000000000}},
        {"config1", p10, {{0x353C0401E0, {}, 5000}}, {4}, {0x06004310, 0xE0, 0, 0, 0x69C02000013571}},
        {"l2l3_sel", p10, {{0x100000016080, {"hv"}}}, {1},
         {0x06008310, 0x6000000080000000, 0x0200000000000080, 0, 0x82000000000}},
        {"no PMC4 event", p9, {{0x16880}}},
        {"L2 bank", p8, {{0x117080}}},
        {"two give way", p9, {{0x4080}, {0x408C}, {0x100F8}}, {2, 3, 1},
         {0x0600C010, 0x04400000F8808C00, 0, 0, 0x80000000000}},
        {"own code first", p8, {{0x4080}, {0x1E054}}, {2, 1},
         {0x0600C010, 0xE400000054800000, 0, 0, 0x40000000000}},
    };
    // clang-format on
}

bool wants_ebb(const Vector& vector) { return vector.members.front().config >> 63 != 0; }

void check_mmcrs(const power::Mmcrs& actual, const power::Mmcrs& expected) {
    const auto text = [](const power::Mmcrs& m) {
        return fmt::format("{:x} {:x} {:x} {:x} {:x}", m.mmcr0, m.mmcr1, m.mmcr2, m.mmcr3, m.mmcra);
    };
    CHECK(text(actual) == text(expected));
}

std::string spelling_of(const Member& member) {
    if (!member.generic_name.empty()) return member.generic_name;
    return fmt::format("cpu/config={:#x},config1={:#x}/", member.config, member.config1);
}

void replay(const Vector& vector, bool start_disabled) {
    PowerRig rig(vector.machine);
    rig.run(7);
    Handles handles;
    for (const Member& member : vector.members) {
        Json request{{"event", spelling_of(member)}, {"exclude", member.exclude}};
        if (vector.task_bound) request["pid"] = 7;
        request[handles.empty() ? "disabled" : "leader"] =
            handles.empty() ? Json(start_disabled) : Json(handles[0]);
        if (&member == &vector.members.back() && (vector.pmcs.empty() || wants_ebb(vector))) {
            CHECK(rig.outcome("open", request) == "EINVAL");
            return;
        }
        handles.push_back(rig.call("open", request)["handle"]);
    }
    rig.call("enable", {{"handle", handles[0]}});
    check_mmcrs({rig.peek(spr::mmcr0), rig.peek(spr::mmcr1), rig.peek(spr::mmcr2), rig.peek(spr::mmcr3),
                 rig.peek(spr::mmcra)},
                vector.mmcrs);

    // Each event has its own rate, so its count shows which counter it is on.
    rig.advance(10ms);
    for (std::size_t i = 0; i < handles.size(); ++i)
        CHECK(rig.value(handles[i]) == rig.peek(spr::pmc(vector.pmcs[i])));
    CHECK(rig.inspect("cpu")["faults"].get<int>() == 0);
}

}  // namespace

TEST_CASE("a group lands where Linux puts it, whether or not it runs while it is opened") {
    const auto vectors = GENERATE(recorded_vectors(), worked_vectors());
    REQUIRE(vectors.size() >= 16);
    for (const Vector& vector : vectors) {
        for (const bool start_disabled : {true, false}) {
            CAPTURE(vector.name, start_disabled);
            replay(vector, start_disabled);
        }
    }
}

TEST_CASE("the encoder gives Linux's values for event-based branches, which the daemon refuses") {
    auto vectors = recorded_vectors();
    std::erase_if(vectors, std::not_fn(wants_ebb));
    REQUIRE(vectors.size() == 2);
    for (const Vector& vector : vectors) {
        CAPTURE(vector.name);
        const power::Processor processor = vector.machine.processor();
        const Member& member = vector.members.front();
        const std::vector codes = power::alternatives_of(processor.generation, {member.config}, true);
        const std::string verdict = refusal_of([&] { power::validate(processor, codes.front()); });
        CHECK(verdict.starts_with(vector.pmcs.empty() ? "EINVAL" : "accepted"));
        if (vector.pmcs.empty()) continue;

        CHECK(power::place(processor.generation, std::vector{power::Applicant{codes}}).value() ==
              vector.pmcs);
        const Exclude exclude{member.excludes("user"), member.excludes("kernel"), member.excludes("hv"),
                              member.excludes("idle")};
        check_mmcrs(
            power::encode(processor, std::vector{power::Selection{codes.front(), vector.pmcs[0], exclude}}),
            vector.mmcrs);
    }
}

}  // namespace perfcore::testing
