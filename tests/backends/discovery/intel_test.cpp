#include "tests/support/discovery_report.hpp"

namespace perfcore::testing {
namespace {

const std::map<std::string, std::string> intel_models{
    {"package", "{ type = 'intel_package', generation = 'skylake', cboxes = 4 }"},
    {"imc", "{ type = 'intel_imc' }"},
    {"channel", "{ type = 'intel_channel', channel = 0 }"}};

void add_intel_function(const FakeFirmware& firmware, const std::string& address, unsigned id,
                        const std::string& config = "") {
    firmware.write(FakeFirmware::pci_folder(address),
                   {{"vendor", "0x8086\n"}, {"device", fmt::format("{:#06x}\n", id)}, {"config", config}});
}

/// Two cores of two threads each, with CPU 0 offline.
struct Skylake : FakeFirmware {
    Skylake() : FakeFirmware("1-3", {{1, 0}, {2, 0}, {3, 0}}) {
        cpuid = {"GenuineIntel", 0x506E3};
        write(cpu_folder(0), {{"online", "0\n"}});
        for (const int cpu : {1, 2, 3})
            write(cpu_folder(cpu), {{"topology/core_id", cpu == 2 ? "0\n" : "4\n"}});
        set_host_bridge(0x191F, 0xFED1'0001, 256);
    }

    void set_host_bridge(unsigned id, std::uint64_t mchbar, std::size_t readable) const {
        std::string config(256, '\0');
        poke(config, 0x48, mchbar, 8);
        add_intel_function(*this, "0000:00:00.0", id, config.substr(0, readable));
    }
};

TEST_CASE_METHOD(Skylake, "A client part has a package and a memory controller") {
    const Report report(*this);
    CHECK(report.pmus(intel_models) == Names{"uncore_cbox_0 on 1", "uncore_cbox_1 on 1", "uncore_arb on 1",
                                             "uncore_clock on 1", "uncore_imc on 1"});
    CHECK_THAT(report.prose(),
               has_text("cpu_model = 0x5e\ncores = 2\nsocket = 0\nbus = { type = \"msr\" }") &&
                   has_text(R"(bus = { type = "devmem", address = 0xfed10000 })") &&
                   has_text("Some CPUs are offline") && has_text("modprobe msr"));
    write("sys/class/msr", {{"msr1/dev", "202:1\n"}});
    CHECK_THAT(Report(*this).prose(), !has_text("modprobe"));
}

TEST_CASE_METHOD(Skylake, "Nothing is offered under a hypervisor, or on a processor that is not known") {
    const auto [processor, reason] = GENERATE(table<discovery::Cpuid, std::string>({
        {discovery::Cpuid{"GenuineIntel", 0x506E3, true}, "CPUID reports a hypervisor"},
        {discovery::Cpuid{"AuthenticAMD", 0x506E3}, "vendor is 'AuthenticAMD'"},
        {discovery::Cpuid{"GenuineIntel", 0x50FE3}, "not of family 6"},
        {discovery::Cpuid{"GenuineIntel", 0x106A5}, "does not know CPU model 0x1a"},
    }));
    cpuid = processor;
    CHECK_THAT(why_no_devices(*this), has_text(reason));
}

TEST_CASE_METHOD(Skylake, "Alder Lake has only its clock") {
    cpuid->signature = 0x90672;
    CHECK(Report(*this).pmus(intel_models) == Names{"uncore_clock on 1"});
}

TEST_CASE_METHOD(Skylake, "The memory controller's address is never guessed") {
    const auto [bridge, mchbar, readable, reason] =
        GENERATE(table<unsigned, std::uint64_t, unsigned, std::string>({
            {0x191FU, 0xFED1'0001U, 64U, "as root, with CAP_SYS_ADMIN"},
            {0x191FU, 1U, 256U, "has not enabled its window"},
            {0x191FU, 0xFED1'0000U, 256U, "has not enabled its window"},
            {0x191FU, ~std::uint64_t{0}, 256U, "has not enabled its window"},
            {0x29C0U, 0xFED1'0001U, 256U, "host bridge 8086:29c0 is not known"},
        }));
    set_host_bridge(bridge, mchbar, readable);
    const Report report(*this);
    CHECK(report.devices().size() == 1);
    CHECK_THAT(report.prose(), has_text(reason) && has_text("address = ? }"));
}

TEST_CASE_METHOD(Skylake, "Each block that the kernel drives is commented out") {
    add_kernel_pmu("uncore_cbox_0");
    CHECK(Report(*this).pmus(intel_models) == Names{"uncore_imc on 1"});
    add_kernel_pmu("uncore_imc");
    CHECK_THAT(Report(*this).prose(),
               has_text("host backend, which has 'uncore_imc'") && !has_text("unload"));
    load_module("intel_uncore");
    CHECK_THAT(why_no_devices(*this), has_text("unload the module intel_uncore"));
}

TEST_CASE_METHOD(Skylake, "An unknown model is sent to the host backend only if that has an uncore PMU") {
    cpuid->signature = 0x50654;
    CHECK_THAT(Report(*this).prose(), has_text("does not know CPU model 0x55") && !has_text("host backend"));
    add_kernel_pmu("uncore_cha_0");
    CHECK_THAT(Report(*this).prose(),
               has_text("host backend has the kernel's uncore PMUs, such as 'uncore_cha_0'"));
}

/// Sockets 0 and 2, whose uncore buses are in the other order. Socket 1 is offline, and channel 3 is hidden.
struct SandyBridgeEp : FakeFirmware {
    SandyBridgeEp() : FakeFirmware("1,8", {{1, 0}, {8, 2}}) {
        cpuid = {"GenuineIntel", 0x206D7};
        for (const auto& [bus, node] : {std::pair{"0000:3f", 5U}, {"0000:7f", 1U}, {"0000:ff", 4U}}) {
            std::string ubox(256, '\0');
            poke(ubox, 0x40, 0x1000 | node, 4);
            poke(ubox, 0x54, 0514, 4);  // in octal, a digit for each socket
            add_intel_function(*this, fmt::format("{}:0b.0", bus), 0x3CE0, ubox);
            add_intel_function(*this, fmt::format("{}:10.0", bus), 0x3CB0);
            add_intel_function(*this, fmt::format("{}:10.1", bus), 0x3CB1);
            add_intel_function(*this, fmt::format("{}:10.4", bus), 0x3CB4);
        }
    }
};

TEST_CASE_METHOD(SandyBridgeEp, "A server's channels are listed in the order of their sockets") {
    bind("0000:3f:10.1", "snbep_uncore");
    const Report report(*this);
    CHECK(report.pmus(intel_models) == Names{"uncore_imc_0 on 1,8", "uncore_imc_2 on 1,8"});
    CHECK_THAT(report.prose(),
               has_text("channel = 2\n"
                        R"(bus = { type = "pci_config", devices = ["0000:ff:10.4", "0000:3f:10.4"] })") &&
                   has_text("'snbep_uncore' holds 0000:3f:10.1; write 0000:3f:10.1 to") &&
                   has_text("channel 3 is not on the PCI bus"));
}

TEST_CASE_METHOD(SandyBridgeEp, "The order of a server's channels is never guessed") {
    const auto [id, reason] = GENERATE(table<unsigned, std::string>({
        {0x3CE0U, "as root, with CAP_SYS_ADMIN"},
        {0xFFFFU, "No one function is known to be socket 2's"},
    }));
    add_intel_function(*this, "0000:3f:0b.0", id, std::string(64, '\0'));
    CHECK_THAT(why_no_devices(*this), has_text(reason) && has_text("devices = [?]"));
}

}  // namespace
}  // namespace perfcore::testing
