#include <sys/fsuid.h>
#include <unistd.h>

#include "tests/support/discovery_report.hpp"

namespace perfcore::testing {
namespace {

constexpr unsigned has_page1 = 1;
constexpr unsigned in_container = 2;
constexpr unsigned is_atomic = 4;
constexpr unsigned acpi_type = 3;
constexpr const char* coresight_model = "{ type = 'coresight' }";

struct Node {
    unsigned flags = in_container;
    unsigned type = 0;
    std::string hid;
    std::uint32_t uid = 0;
    std::uint64_t page0 = 0x6A00'0000;
    std::uint64_t page1 = 0;
    std::uint32_t affinity = 1;
    std::uint32_t identity = 0;
    std::size_t length = 56;
};

std::string apmt_of(const std::vector<Node>& nodes) {
    std::string table = "APMT" + std::string(32, '\0');
    std::uint32_t id = 0;
    for (const Node& node : nodes) {
        std::string bytes(56, '\0');
        poke(bytes, 0, node.length, 2);
        poke(bytes, 2, node.flags, 1);
        poke(bytes, 3, node.type, 1);
        poke(bytes, 4, id++, 4);
        bytes.replace(8, node.hid.size(), node.hid);
        poke(bytes, 16, node.uid, 4);
        poke(bytes, 20, node.page0, 8);
        poke(bytes, 28, node.page1, 8);
        poke(bytes, 48, node.affinity, 4);
        poke(bytes, 52, node.identity, 4);
        table += bytes;
    }
    return sealed(table);
}

/// Sockets 36 and 3180, as arm64 firmware may number them. CPUs 0 and 20 are offline.
struct ArmServer : FakeFirmware {
    ArmServer() : FakeFirmware("1-2,8,10", {{1, 36}, {2, 36}, {8, 3180}, {10, 3180}}) {
        add_container(1, {0, 1, 2});
        add_container(2, {8, 10});
        add_container(3, {20});
    }
};

TEST_CASE("A machine with nothing to find gives an empty configuration that says so") {
    CHECK_THAT(why_no_devices(FakeFirmware("0", {{0, 0}})),
               has_text("no ACPI table APMT") && has_text("no CXL memory device") &&
                   has_text("not an x86-64 machine") && has_text("ACPI device CAV901C"));
}

TEST_CASE_METHOD(ArmServer, "Every field of an APMT node reaches its table") {
    set_apmt(apmt_of({{.flags = has_page1 | in_container | is_atomic,
                       .type = acpi_type,
                       .hid = "ARMHC500",
                       .uid = 7,
                       .page0 = 0x1000'0A00'0000,
                       .page1 = 0x1000'0A00'1000,
                       .affinity = 2,
                       .identity = 0x1234'543B}}));
    const Report report(*this);
    CHECK_THAT(report.text, has_text(R"(
# APMT node 0.
[[device]]
driver = "coresight"
node = "acpi"
hid = "ARMHC500"
index = 7
socket = 3180
cpus = "8,10"
identity = 0x1234543b
atomic = true
page1 = 0x1000
bus = { type = "devmem", address = 0x10000a000000 }
)"));
    CHECK(report.pmus("{ type = 'coresight', two_pages = true, atomic = true }") ==
          Names{"arm_cspmu_acpi_ARMHC500_7 on 8"});
}

TEST_CASE_METHOD(ArmServer, "Affinity names a processor or a container, with CPU 0 offline") {
    set_apmt(apmt_of({{.type = 0, .page0 = 0x1000, .page1 = 0xBAD},
                      {.type = 0, .page0 = 0x2000, .affinity = 2},
                      {.flags = 0, .type = 4, .page0 = 0x3000, .affinity = 1010},
                      {.type = 1, .page0 = 0x4000, .affinity = 100},
                      {.type = 2, .page0 = 0x5000},
                      {.type = 200, .page0 = 0x6000},
                      {.page0 = 0x7000, .affinity = 2, .identity = 0x2CF0'036B}}));
    const Report report(*this);
    CHECK(report.pmus(coresight_model) == Names{"arm_cspmu_mc_0 on 1", "arm_cspmu_mc_1 on 8",
                                                "arm_cspmu_cache_0 on 10", "arm_cspmu_smmu_0 on 1",
                                                "arm_cspmu_pcie_0 on 1", "arm_cspmu_0 on 1",
                                                "nvidia_scf_pmu_3180 on 8"});
    CHECK(report.devices().at(0).at("cpus").text() == "0-2");
    CHECK(report.devices().at(3).at("cpus").text() == "0-2,8,10,20");
}

TEST_CASE("A node whose processor is unknown is on a machine's only socket") {
    const FakeFirmware firmware("2-3", {{2, 5}, {3, 5}});
    firmware.set_apmt(apmt_of({{}}));
    const Report report(firmware);
    CHECK(report.pmus(coresight_model) == Names{"arm_cspmu_mc_0 on 2"});
    CHECK_THAT(report.prose(), has_text("container with _UID 1, which sysfs does not show"));
}

TEST_CASE_METHOD(ArmServer,
                 "A node that cannot be used is commented out with the reason, and the next is not") {
    const auto [node, reason, line] = GENERATE(table<Node, std::string, std::string>({
        {Node{.affinity = 9}, "_UID 9, which sysfs does not show", "#socket = ?"},
        {Node{.affinity = 3}, "one of which must be online", "#cpus = \"20\""},
        {Node{.page0 = 0}, "where no page can be", "address = ? }"},
        {Node{.page0 = 0x6A00'0004}, "where no page can be", "address = ? }"},
        {Node{.page0 = 0xFFFF'FFFF'FFFF'F000}, "where no page can be", "address = ? }"},
        {Node{.flags = has_page1 | in_container, .page1 = 0x6900'0000}, "page 1 is at 0x69000000",
         "#page1 = ?"},
        {Node{.page0 = 0x1000}, "An earlier node has the same address", "#[[device]]"},
    }));
    set_apmt(apmt_of({{.page0 = 0x1000}, node, {.page0 = 0x2000}}));
    const Report report(*this);
    CHECK_THAT(report.prose(), has_text(reason) && has_text(line) && !has_text("host backend"));
    CHECK(report.pmus(coresight_model) == Names{"arm_cspmu_mc_0 on 1", "arm_cspmu_mc_1 on 1"});
}

TEST_CASE_METHOD(ArmServer, "Firmware's text stays text, and two PMUs of one ACPI device get two names") {
    set_apmt(apmt_of({{.type = acpi_type, .hid = "\na=\"\xff\r\x7f", .page0 = 0x1000},
                      {.type = acpi_type, .hid = "ARM0001", .page0 = 0x2000},
                      {.type = acpi_type, .hid = "ARM0001", .page0 = 0x3000}}));
    const Report report(*this);
    CHECK_THAT(report.prose(), has_text(R"(_HID '\x0aa="\xff\x0d\x7f')"));
    CHECK(report.pmus(coresight_model) ==
          Names{"arm_cspmu_0 on 1", "arm_cspmu_acpi_ARM0001_0 on 1", "arm_cspmu_1 on 1"});
}

TEST_CASE_METHOD(ArmServer, "A damaged APMT is refused, and hides neither its first node nor other devices") {
    const std::string whole = apmt_of({{}, {.page0 = 0x2000}});
    const auto [bytes, damage] = GENERATE_COPY(table<std::string, std::string>({
        {apmt_of({{}, {.length = 0}}), "the node at byte 92 has a length of 0"},
        {apmt_of({{}, {.length = 55}}), "the node at byte 92 has a length of 55"},
        {apmt_of({{}, {.length = 57}}), "the node at byte 92 runs past the end"},
        {sealed(whole.substr(0, 93)), "the node at byte 92 runs past the end"},
        {whole.substr(0, 120), "it ends after 120 of its 148 bytes"},
        {whole.substr(0, 147) + "\x01", "its checksum is wrong"},
    }));
    set_apmt(bytes);
    add_cxl_device("0000:0d:00.0", std::string(4096, '\0'));
    CHECK_THAT(why_no_devices(*this), has_text("The APMT is refused: " + damage) &&
                                          has_text("address = 0x6a000000") &&
                                          has_text("0000:0d:00.0 lists no CPMU"));
}

TEST_CASE_METHOD(ArmServer, "An APMT that is cut anywhere, or is some other table, is refused") {
    const std::string whole = apmt_of({{}});
    std::vector<std::string> damaged{sealed("FACP" + whole.substr(4)), whole};
    poke(damaged.back(), 4, 35, 4);
    for (std::size_t length = 0; length < whole.size(); ++length) damaged.push_back(whole.substr(0, length));
    for (const std::string& bytes : damaged) {
        set_apmt(bytes);
        const Report report(*this);
        CHECK(report.devices().empty());
        CHECK_THAT(report.text, has_text("The APMT is refused"));
    }
}

TEST_CASE_METHOD(ArmServer, "A longer node, as a later revision may have, is stepped over") {
    std::string bytes = apmt_of({{.length = 64}, {.page0 = 0x2000}});
    set_apmt(sealed(bytes.insert(92, 8, '\x55')));
    CHECK(Report(*this).devices().size() == 2);
}

TEST_CASE_METHOD(ArmServer, "CoreSight PMUs that the kernel drives are commented out") {
    set_apmt(apmt_of({{}}));
    add_kernel_pmu("nvidia_scf_pmu_0");
    load_module("arm_cspmu_module");
    link("sys/module/arm_cspmu_module/holders/nvidia_cspmu", "sys/module/nvidia_cspmu");
    CHECK_THAT(why_no_devices(*this), has_text("'nvidia_scf_pmu_0'") &&
                                          has_text("unload the module arm_cspmu_module after nvidia_cspmu"));
}

TEST_CASE_METHOD(ArmServer, "An APMT that only root can read gives the remedy") {
    namespace fs = std::filesystem;
    constexpr uid_t nobody = 65'534;
    set_apmt(apmt_of({{}}));
    const auto readable = fs::perms::all & ~(fs::perms::group_write | fs::perms::others_write);
    fs::permissions(root(), readable);
    for (const auto& entry : fs::recursive_directory_iterator(root())) fs::permissions(entry, readable);
    fs::permissions(root() / "sys/firmware/acpi/tables/APMT", fs::perms::none);
    setfsuid(nobody);  // Root ignores permissions. For anyone else this does nothing.
    const Report report(*this);
    setfsuid(geteuid());
    CHECK_THAT(report.prose(), has_text("APMT' (Permission denied); run perfcored --discover as root."));
}

}  // namespace
}  // namespace perfcore::testing
