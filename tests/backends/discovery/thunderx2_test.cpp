#include "tests/support/discovery_report.hpp"

namespace perfcore::testing {
namespace {

const std::map<std::string, std::string> thunderx2_models{{"l3c", "{ type = 'thunderx2_l3c' }"},
                                                          {"dmc", "{ type = 'thunderx2_dmc' }"},
                                                          {"ccpi2", "{ type = 'thunderx2_ccpi2' }"}};

/// Adds socket n's devices as Linux shows them: each ACPI device leads to a platform device, and of those
/// only the blocks have a numa_node, and only if the firmware names a node.
void add_thunderx2_socket(const FakeFirmware& firmware, int n, std::optional<int> node) {
    const auto add = [&](const std::string& id, const std::string& path) {
        firmware.write("sys/bus/acpi/devices/" + path, {{"hid", id + "\n"}});
        firmware.write("sys/devices/platform/" + path, {{"modalias", "acpi:" + id + ":\n"}});
        firmware.link("sys/bus/acpi/devices/" + path + "/physical_node", "sys/devices/platform/" + path);
    };
    add("CAV901C", fmt::format("CAV901C:0{}", n));
    for (const char* id : {"CAV901D", "CAV901E", "CAV901F"}) {
        const std::string path = fmt::format("CAV901C:0{0}/{1}:0{0}", n, id);
        add(id, path);
        if (node) firmware.write("sys/devices/platform/" + path, {{"numa_node", fmt::format("{}\n", *node)}});
    }
}

/// The first ACPI device is the second socket's. The addresses in these tests are invented.
struct Thunderx2 : FakeFirmware {
    Thunderx2() : FakeFirmware("1,128", {{1, 36}, {128, 3180}}) {
        add_node(0, "0-1");
        add_node(1, "128-129");
        for (const int n : {0, 1}) add_thunderx2_socket(*this, n, 1 - n);
    }
};

constexpr const char* first_l3c_in_iomem = "402400000-40240ffff : CAV901D:00\n";

TEST_CASE_METHOD(Thunderx2, "A block's address comes from iomem if that gives exactly one") {
    write("proc", {{"iomem",
                    "402400000-40240ffff : CAV901D:00\n"
                    "402500000-4025fffff : PCI Bus 0000:00\n"
                    "  402510000-40251ffff : CAV901F:00\n"
                    "402600000-40260ffff : CAV901E:00\n"
                    "442400000-44240ffff : CAV901D:01\n"
                    "442500000-44250ffff : CAV901F:01\n"
                    "442700000-44270ffff : CAV901F:01\n"}});
    const Report report(*this);
    CHECK(report.pmus(thunderx2_models) == Names{"uncore_l3c_3180 on 128", "uncore_dmc_3180 on 128",
                                                 "uncore_ccpi2_3180 on 128", "uncore_l3c_36 on 1"});
    CHECK_THAT(report.text, has_text(R"(block = "dmc"
socket = 3180
bus = { type = "devmem", address = 0x402510000 })") &&
                                has_text(R"(#block = "dmc"
#socket = 36
#bus = { type = "devmem", address = ? })"));
    CHECK_THAT(report.prose(), has_text("the first memory range of its _CRS"));

    add_kernel_pmu("uncore_l3c_0");
    load_module("thunderx2_pmu");
    CHECK_THAT(why_no_devices(*this), has_text("unload the module thunderx2_pmu"));
}

TEST_CASE_METHOD(Thunderx2, "A parent that shows its node decides, as it does for Linux") {
    write("proc", {{"iomem", first_l3c_in_iomem}});
    CHECK(Report(*this).pmus(thunderx2_models) == Names{"uncore_l3c_3180 on 128"});
    write("sys/devices/platform/CAV901C:00", {{"numa_node", "0\n"}});
    CHECK(Report(*this).pmus(thunderx2_models) == Names{"uncore_l3c_36 on 1"});
}

TEST_CASE("A ThunderX2 block with no node is on a machine's only socket, and is otherwise not guessed") {
    const int second_socket = GENERATE(36, 3180);
    const FakeFirmware firmware("1,128", {{1, 36}, {128, second_socket}});
    add_thunderx2_socket(firmware, 0, std::nullopt);
    firmware.write("proc", {{"iomem", first_l3c_in_iomem}});
    const Report report(firmware);
    CHECK(report.pmus(thunderx2_models) == (second_socket == 36 ? Names{"uncore_l3c_36 on 1"} : Names{}));

    firmware.add_kernel_pmu("uncore_l3c_-1");  // Linux's name for it
    CHECK_THAT(why_no_devices(firmware), has_text("host backend, which has 'uncore_l3c_-1'"));
}

TEST_CASE_METHOD(Thunderx2, "The zeros that iomem shows to ordinary users are not addresses") {
    write("proc", {{"iomem", "00000000-00000000 : CAV901D:00\n"}});
    CHECK_THAT(why_no_devices(*this), has_text("hides its addresses; run perfcored --discover as root"));
}

}  // namespace
}  // namespace perfcore::testing
