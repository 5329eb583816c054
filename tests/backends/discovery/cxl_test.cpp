#include "tests/support/discovery_report.hpp"

namespace perfcore::testing {
namespace {

constexpr const char* cpmu_model = "{ type = 'cxl_cpmu' }";
constexpr std::size_t locator_at = 0x200;

/// Configuration space with error reporting, another vendor's DVSEC 8, CXL's DVSEC 0, and a register locator.
std::string config_with(const std::vector<std::uint64_t>& entries) {
    std::string config(4096, '\0');
    const auto dvsec = [&](std::size_t at, std::size_t next, unsigned vendor, unsigned id,
                           std::size_t length) {
        poke(config, at, (next << 20) | 0x1'0023, 4);
        poke(config, at + 4, (length << 20) | vendor, 4);
        poke(config, at + 8, id, 4);
        poke(config, at + 12, 0x0400, 8);  // a CPMU, if this were a locator
    };
    poke(config, 0x100, 0x1402'0001, 4);
    dvsec(0x140, 0x180, 0x8086, 8, 20);
    dvsec(0x180, locator_at, 0x1E98, 0, 20);
    dvsec(locator_at, 0, 0x1E98, 8, 12 + (8 * entries.size()));
    for (std::size_t i = 0; i < entries.size(); ++i) poke(config, locator_at + 12 + (8 * i), entries[i], 8);
    return config;
}

struct CxlServer : FakeFirmware {
    CxlServer() : FakeFirmware("1,6-7", {{1, 0}, {6, 2}, {7, 2}}) {
        add_node(0, "0-1");
        add_node(1, "6-7");
        add_node(2, "");
    }
};

TEST_CASE_METHOD(CxlServer, "Each CPMU in a register locator becomes a table") {
    add_cxl_device("0000:0d:00.0", config_with({0x0100, 0x0003'0402, 0x0001'0302, 0x0400}), 1);
    add_cxl_device("0001:21:00.0", config_with({0x0402}), 0);
    write(pci_folder("0000:00:03.0"), {{"class", "0x020000\n"}, {"config", config_with({0x0400})}});
    const Report report(*this);
    CHECK_THAT(report.text, has_text(R"(
# CPMU 0 of 0000:0d:00.0.
[[device]]
driver = "cxl"
memdev = 0
index = 0
socket = 2
bus = { type = "pci", device = "0000:0d:00.0", bar = 2, offset = 0x30000 }
)"));
    CHECK(report.pmus(cpmu_model) ==
          Names{"cxl_pmu_mem0.0 on 6", "cxl_pmu_mem0.1 on 6", "cxl_pmu_mem1.0 on 1"});
}

TEST_CASE_METHOD(CxlServer, "A CPMU outside its BAR is refused, and the next keeps its number") {
    const std::uint64_t entry = GENERATE(as<std::uint64_t>(), 0x0407, 0x0401, 0x0404, 0x0001'0400,
                                         0x1'0000'0402, 0xFFFF'FFFF'FFFF'0402);
    add_cxl_device("0000:0d:00.0", config_with({entry, 0x0402}), 0);
    const Report report(*this);
    CHECK_THAT(report.prose(), has_text("CPMU 0 of 0000:0d:00.0 is refused."));
    CHECK(report.pmus(cpmu_model) == Names{"cxl_pmu_mem0.1 on 1"});
}

TEST_CASE_METHOD(CxlServer, "Looping or truncated capabilities are refused, and hide no other device") {
    const auto with_word = [](std::size_t offset, std::uint32_t word) {
        std::string config = config_with({0x0402});
        poke(config, offset, word, 4);
        return config;
    };
    const auto [config, reason] = GENERATE_COPY(table<std::string, std::string>({
        {with_word(locator_at, 0x1401'0023), "the list loops back to 0x140"},
        {with_word(0x100, 0x1001'0001), "the list loops back to 0x100"},
        {with_word(0x100, 0x0401'0001), "the list leads to 0x40, which is outside"},
        {with_word(0x180, 0xFFFF'FFFF), "reads all ones"},
        {with_word(locator_at + 4, 0x0080'1E98), "has a length of only 8"},
        {with_word(locator_at + 4, 0xFFC0'1E98), "the capability at 0x200 runs past the 4096 bytes"},
        {config_with({0x0402}).substr(0, locator_at + 18), "the capability at 0x200 runs past"},
        {config_with({0x0402}).substr(0, 0x141), "the capability at 0x140 runs past"},
        {config_with({0x0402}).substr(0, 256), "extended configuration space"},
        {config_with({0x0402}).substr(0, 64), "as root, with CAP_SYS_ADMIN"},
    }));
    add_cxl_device("0000:0d:00.0", config, 0);
    add_cxl_device("0000:0e:00.0", config_with({0x0402}), 0);
    const Report report(*this);
    CHECK_THAT(report.prose(), has_text(reason));
    CHECK(report.pmus(cpmu_model) == Names{"cxl_pmu_mem1.0 on 1"});
}

TEST_CASE_METHOD(CxlServer, "A CPMU that the kernel holds is commented out, and keeps the kernel's number") {
    add_cxl_device("0000:0d:00.0", config_with({0x0402}), 0);
    add_cxl_device("0000:0e:00.0", config_with({0x0402}), 0);
    bind("0000:0d:00.0", "uio_pci_generic");
    bind("0000:0e:00.0", "cxl_pci");
    write(pci_folder("0000:0e:00.0"), {{"mem0/serial", "0\n"}});
    const Report report(*this);
    CHECK_THAT(report.prose(), has_text("driver 'cxl_pci' holds 0000:0e:00.0") && has_text("#memdev = 0"));
    CHECK(report.pmus(cpmu_model) == Names{"cxl_pmu_mem1.0 on 1"});
}

TEST_CASE_METHOD(CxlServer, "A CPMU is never taken from cxl_pci, and the host backend may not have it") {
    add_cxl_device("0000:0d:00.0", config_with({0x0402}), 0);
    bind("0000:0d:00.0", "cxl_pci");
    load_module("cxl_pci");
    link("sys/bus/pci/drivers/cxl_pci/module", "sys/module/cxl_pci");
    CHECK_THAT(Report(*this).prose(), has_text("take = true") && has_text("iomem=relaxed") &&
                                          !has_text("unbind") && !has_text("unload") &&
                                          !has_text("host backend"));

    const std::string pmu = pci_folder("0000:0d:00.0") + "/pmu_mem0.0/cxl_pmu_mem0.0";
    write(pmu, {{"type", "12\n"}});
    link("sys/bus/event_source/devices/cxl_pmu_mem0.0", pmu);
    CHECK_THAT(Report(*this).prose(), has_text("host backend, which has 'cxl_pmu_mem0.0'"));
}

TEST_CASE_METHOD(CxlServer, "A device on no node, or on one without CPUs, gets no socket") {
    add_cxl_device("0000:0d:00.0", config_with({0x0402}), GENERATE(-1, 2));
    const Report report(*this);
    CHECK(report.devices().empty());
    CHECK_THAT(report.text, has_text("#socket = ?"));
}

}  // namespace
}  // namespace perfcore::testing
