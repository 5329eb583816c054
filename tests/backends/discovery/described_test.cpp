#include "tests/support/discovery_report.hpp"

namespace perfcore::testing {
namespace {

std::string tree_cells(std::initializer_list<std::uint32_t> cells) {
    std::string bytes;
    for (const std::uint32_t cell : cells) {
        for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(cell >> shift);
    }
    return bytes;
}

/// A bus whose 32-bit addresses begin at 0x1_0000_0000.
struct Board : FakeFirmware {
    Board() : FakeFirmware("0", {{0, 0}}) {
        write(root_node, {{"#address-cells", tree_cells({2})}, {"#size-cells", tree_cells({2})}});
        write(root_node + "/soc", {{"#address-cells", tree_cells({1})},
                                   {"#size-cells", tree_cells({1})},
                                   {"ranges", tree_cells({0, 1, 0, 0x4000'0000})}});
    }
    void add_tree_device(const std::string& name, const Names& compatible, const std::string& reg) const {
        std::string list;
        for (const std::string& each : compatible) list += each + '\0';
        write(root_node + "/soc/" + name, {{"compatible", list}, {"reg", reg}});
        link("sys/bus/platform/devices/" + name + "/of_node", root_node + "/soc/" + name);
    }

    const std::string root_node = "sys/firmware/devicetree/base";
};

TEST_CASE_METHOD(Board,
                 "A device is found by its compatible string, at the address that its bus maps it to") {
    add_tree_device("a.ddr-pmu", {"fsl,imx8mm-ddr-pmu", "fsl,imx8m-ddr-pmu"},
                    tree_cells({0x3d80'0000, 0x40'0000}));
    add_tree_device("b.ddr-pmu", {"fsl,imx8m-ddr-pmu"}, tree_cells({0x3e80'0000, 0x40'0000}));
    add_tree_device("c.serial", {"fsl,imx6q-uart"}, tree_cells({0x1000, 0x1000}));
    const Report report(*this);
    CHECK(report.pmus("{ type = 'described', description = 'imx8-ddr' }") ==
          Names{"imx8_ddr0 on 0", "imx8_ddr1 on 0"});
    CHECK_THAT(report.text, has_text("address = 0x13d800000") && has_text("address = 0x13e800000"));
}

TEST_CASE_METHOD(Board, "A device's second range is its second window, and its name has its address") {
    add_tree_device("pmcg", {"arm,smmu-v3-pmcg"}, tree_cells({0x2b42'0000, 0x1000, 0x2b43'0000, 0x1000}));
    const Report report(*this);
    CHECK(report.pmus("{ type = 'described', description = 'smmuv3-pmcg' }") ==
          Names{"smmuv3_pmcg_12b420 on 0"});
    CHECK(report.devices().at(0).at("windows").at("page1").at("address").integer(0, INT64_MAX) ==
          0x1'2b43'0000);
}

TEST_CASE_METHOD(Board, "A device that would be counted wrongly, or has no sure address, is not offered") {
    const auto [compatible, reg, why] = GENERATE(table<Names, std::string, std::string>({
        {{"fsl,imx8mp-ddr-pmu", "fsl,imx8m-ddr-pmu"}, tree_cells({0x1000, 0x1000}), "of a later version"},
        {{"fsl,imx8m-ddr-pmu"}, tree_cells({0x5000'0000, 0x1000}), "does not map its address 0x50000000"},
        {{"fsl,imx8m-ddr-pmu"}, tree_cells({0x1000}), "is not a list of"},
        {{"fsl,imx8m-ddr-pmu"}, tree_cells({0x1000, 0x10}), "only 0x10 bytes"},
    }));
    add_tree_device("pmu", compatible, reg);
    CHECK_THAT(why_no_devices(*this), has_text(why));
}

TEST_CASE_METHOD(Board, "A device is found by its ACPI id") {
    write("sys/bus/platform/devices/MRVL000A:00/firmware_node", {{"hid", "MRVL000A\n"}});
    CHECK_THAT(why_no_devices(*this), has_text("MRVL000A:00"));
    write("proc", {{"iomem", "87e1c0000000-87e1c000ffff : MRVL000A:00\n"}});
    CHECK(Report(*this).pmus("{ type = 'described', description = 'cn10k-ddr' }") ==
          Names{"mrvl_ddr_pmu_87e1c0000000 on 0"});
}

}  // namespace
}  // namespace perfcore::testing
