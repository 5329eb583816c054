// What the daemon finds wrong with a fake machine. tests/client/doctor_test.cpp has the real one.

#include "daemon/service/findings.hpp"

#include "tests/support/local_service.hpp"

namespace perfcore::testing {
namespace {

struct Examined : LocalService {
    /// Of one kind, each as "problem|note subject: text remedy".
    std::string found(std::string_view kind, unsigned uid = 0) {
        std::string text;
        for (const auto& each : daemon::all_findings(service(), {.uid = uid})) {
            if (each.kind != kind) continue;
            text += fmt::format("{} {}: {} {}\n", each.problem ? "problem" : "note", each.subject, each.text,
                                each.remedy);
        }
        return text;
    }
};

TEST_CASE_METHOD(Examined, "A write limit that is removed or loosened is found, and a stricter one is not") {
    const auto [limits, verb] = GENERATE(table<Limits, std::string>({
        {no_limit, "removes"},
        {{{Writes{17}, 250ms}}, "loosens"},
        {{{Writes{64}, 1s}}, "loosens"},
        {{{Writes{8}, 100ms}}, "loosens"},
        {shipped_limit, ""},
        {{{Writes{8}, 125ms}}, ""},
        {{{Writes{1000}, 1min}, {Writes{16}, 1s}}, ""},
    }));
    start({}, dmc.policy("spread", limits));
    if (verb.empty()) {
        CHECK(found("erratum_protection").empty());
    } else {
        CHECK_THAT(found("erratum_protection"),
                   has_text("problem uncore_dmc_0: ") && !has_text("dmc_1") &&
                       has_text(fmt::format("perfcored.toml:4 {} its write limit of 16 per 250ms", verb)));
    }
}

TEST_CASE_METHOD(Examined, "A kernel driver under a limit is named once, with who can use it") {
    sysfs().write("sys/module/thunderx2_pmu/initstate", "live");
    start({}, Subject{.pmu = "software"}.policy("off", shipped_limit));
    CHECK_THAT(found("kernel_driver"), has_text("note software: Anyone privileged") &&
                                           has_text("problem thunderx2_pmu: Anyone privileged") &&
                                           has_text("uncore_dmc_1, uncore_l3c_0") &&
                                           has_text("unload the module thunderx2_pmu"));
    kernel.paranoid_level = 0;
    CHECK_THAT(found("kernel_driver"), has_text("perf_event_paranoid is 0, every user"));
}

TEST_CASE_METHOD(Examined, "Kernels that restart other PMUs' pinned events are named") {
    const auto [release, is_named] = GENERATE(table<host::KernelVersion, bool>(
        {{{5, 15}, false}, {{6, 1}, false}, {{6, 2}, true}, {{6, 11}, true}, {{6, 12}, false}}));
    kernel.release = release;
    start({}, "");
    CHECK(found("kernel_restarts").starts_with("problem uncore_ccpi2_0: Linux 6.") == is_named);
}

TEST_CASE_METHOD(Examined, "A limit that the kernel's multiplexing gets round is found") {
    const auto [keys, is_found] =
        GENERATE(table<std::string, bool>({{"", true}, {"counters = 4", false}, {"mux = 'off'", false}}));
    sysfs().add_imc();
    start({}, "[[policy]]\npmu = 'uncore_imc_0'\nwrite_limit = { writes = 8, per = '1s' }\n" + keys);
    CHECK(found("kernel_multiplexing").starts_with("problem uncore_imc_0") == is_found);
}

TEST_CASE_METHOD(Examined, "Paranoia and lockdown are found") {
    start({}, "");
    CHECK(found("paranoia").empty());
    kernel.paranoid_level = 3;
    kernel.on_open = [](const auto&) { return EACCES; };
    CHECK_THAT(found("paranoia"), has_text("problem") && has_text("perf_event_paranoid is 3"));

    const auto [levels, verdict] =
        GENERATE(table<std::string, std::string>({{"[none] integrity confidentiality", ""},
                                                  {"none [integrity] confidentiality", "note"},
                                                  {"none integrity [confidentiality]", "problem"}}));
    sysfs().write("sys/kernel/security/lockdown", levels);
    CHECK(found("lockdown").substr(0, found("lockdown").find(' ')) == verdict);
}

TEST_CASE_METHOD(Examined, "Another user learns only of its own PMUs, and nothing of the files") {
    constexpr unsigned stranger = 54'321;
    start({}, "[[access]]\nusers = '*'\npmus = 'uncore_dmc_0'\n[[policy]]\npmu = '*'\nwrite_limit = false");
    CHECK_THAT(found("erratum_protection", stranger), has_text("uncore_dmc_0") && !has_text("uncore_l3c"));
    CHECK_THROWS(reload("secret = 1"));
    CHECK_THAT(found("refused_reload"), has_text("secret"));
    CHECK_THAT(found("refused_reload", stranger), has_text("was refused") && !has_text("secret"));
}

}  // namespace
}  // namespace perfcore::testing
