#pragma once

#include <string>

#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {

inline std::string cpmu_event(const std::string& terms) { return "cxl_pmu_mem0.0/" + terms + "/"; }

/// Lines of TOML that change the shipped `cxl` machine.
struct CpmuVariant {
    std::string model;
    std::string device;
    std::string policy;
    bool junk = false;

    std::string toml() const {
        return fmt::format(
            "[emulator]\nsockets = ['0-3']\njunk = {}\n"
            "[emulator.models.cpmu]\ntype = 'cxl_cpmu'\n{}\n"
            "[[device]]\ndriver = 'cxl'\nsocket = 0\n"
            "bus = {{ type = 'emulator', model = 'cpmu' }}\n{}\n",
            junk, model, device);
    }
};

/// A daemon with one CPMU, and a client. Events are given by their terms.
class CpmuRig : public Connected {
public:
    CpmuRig() : Connected({"cxl"}) {}
    explicit CpmuRig(const CpmuVariant& variant)
        : Connected({variant.toml(), "[[policy]]\npmu = 'cxl_*'\n" + variant.policy}) {}

    // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): these take terms in place of an event
    Handle open(const std::string& terms, const Json& options = Json::object()) {
        return Wire::open(cpmu_event(terms), options);
    }
    Handle open_at(const std::string& terms, double per_second) {
        set_rate(terms, per_second);
        return open(terms);
    }
    std::string refusal(const std::string& terms, const Json& options = Json::object()) {
        return try_open(*this, cpmu_event(terms), options);
    }
    void set_rate(const std::string& terms, double per_second) {
        Wire::set_rate(cpmu_event(terms), per_second);
    }
    // NOLINTEND(bugprone-derived-method-shadowing-base-method)
    std::uint64_t truth(const std::string& terms) { return Wire::truth(cpmu_event(terms)); }
    Json inspect() { return Wire::inspect("cxl_pmu_mem0.0"); }
    std::uint64_t peek(std::uint32_t offset) { return register_at(inspect(), offset); }
};

}  // namespace perfcore::testing
