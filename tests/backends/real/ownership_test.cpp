#include "tests/support/catch.hpp"
#include "tests/support/fake_device_files.hpp"

namespace perfcore::testing {
namespace {

class Contested : public FakeHost {
public:
    /// Refused with the holder's name, unless it is to be taken.
    void check_held_by(const std::string& holder, const std::string& bus = bar_bus) {
        CHECK_THAT(start(l3c_on(bus)),
                   has_text("perfcored.toml:1") && has_text("held by " + holder) && has_text("take = true"));
        CHECK(start(l3c_on(bus + ", take = true")) == "accepted");
    }

    void add_tool(const std::string& permissions, std::uint64_t offset, const std::string& file) const {
        sysfs.write("proc/4194303/comm", "pcm");
        sysfs.write("proc/4194303/maps", fmt::format("7f0000000000-7f0000001000 {} {:08x} 00:05 3      {}",
                                                     permissions, offset, path(file).native()));
        link("proc/4194303/fd/3", path(file));
    }
};

}  // namespace

TEST_CASE_METHOD(Contested, "A kernel driver is found by its link") {
    link(pci("driver"), "../../../bus/pci/drivers/cxl_pci");
    check_held_by("the kernel driver 'cxl_pci'",
                  GENERATE(as<std::string>{}, bar_bus, "type = 'devmem', address = 0x210000",
                           "type = 'pci_config', device = '00:03.0'"));
}

TEST_CASE_METHOD(Contested, "Drivers that hand a device to user space are no owners") {
    link(pci("driver"), GENERATE(as<std::string>{}, "drivers/uio_pci_generic", "drivers/vfio-pci"));
    sysfs.write("proc/iomem",
                "00200000-002fffff : PCI Bus 0000:00\n"
                "  00200000-0021ffff : 0000:00:03.0\n"
                "    00210000-00210fff : elsewhere\n"
                "  00220000-0022ffff : 0000:00:04.0\n"
                "    00220000-0022ffff : neighbour");
    CHECK(start(l3c_on(bar_bus)) == "accepted");
}

TEST_CASE_METHOD(Contested, "A kernel driver is found by its claim, even where addresses are hidden") {
    const auto range = GENERATE(as<std::string>{}, "00200000-0021ffff", "00000000-00000000");
    sysfs.write("proc/iomem", fmt::format("00000000-00000000 : System RAM\n{0} : PCI Bus 0000:00\n"
                                          "  {0} : 0000:00:03.0\n    {0} : vfio-pci",
                                          range));
    check_held_by("the kernel driver 'vfio-pci'");
}

TEST_CASE_METHOD(Contested, "A platform driver is found though it claims nothing") {
    const std::string bus = "type = 'devmem', address = 0x300000";
    sysfs.write("proc/iomem", "00000000-000fffff : System RAM\n00300000-0030ffff : ARMHC600:00");
    sysfs.write("sys/bus/platform/devices/ARMHC600:00/modalias", "acpi:ARMHC600:");
    CHECK(start(l3c_on(bus)) == "accepted");
    link("sys/bus/platform/devices/ARMHC600:00/driver", "../drivers/arm-cmn");
    check_held_by("the kernel driver 'arm-cmn'", bus);
    CHECK_THAT(start(l3c_on("type = 'devmem', address = 0x1000, take = true")), has_text("is RAM"));
}

TEST_CASE_METHOD(Contested, "A host PMU of the same name is an owner, and is replaced if taken") {
    sysfs.add_thunderx2();
    check_held_by("the kernel, as its PMU 'uncore_l3c_0'");
    const daemon::Hardware& hardware = service->hardware();
    for (const auto& [pmu, driver] : {std::pair{"uncore_l3c_0", "thunderx2"}, {"uncore_l3c_1", "host"}}) {
        CHECK(hardware.find(pmu).pmu->info().driver == driver);
        const auto resolved = hardware.resolve(fmt::format("{}/read_request/", pmu)).at(0);
        CHECK(hardware.entries()[resolved.pmu].pmu->info().name == pmu);
    }
}

TEST_CASE_METHOD(Contested,
                 "The host's PMU is also known where Linux numbers it by node, and we by package") {
    const auto [kernels, ours, keys] = GENERATE(table<std::string, std::string, std::string>({
        {"nvidia_scf_pmu", "coresight", "identity = 0x2cf0036b"},
        {"uncore_l3c", "thunderx2", "block = 'l3c'"},
    }));
    sysfs.set_cpus("0-3", {{0, 36}, {1, 36}, {2, 2364}, {3, 2364}});
    for (const std::uint32_t node : {0U, 1U}) {
        sysfs.write(fmt::format("sys/devices/system/cpu/cpu{}/node{}/cpulist", 2 * node, node), "");
        sysfs.add_pmu(fmt::format("{}_{}", kernels, node), 20 + node,
                      {{"cpumask", std::to_string(2 * node)}, {"format/event", "config:0-4"}});
    }
    poke(path(pci("resource0")), 0xE00, 0x5f04);
    const std::string device = fmt::format("[[device]]\ndriver = '{}'\nsocket = 2364\n{}\n", ours, keys);
    CHECK_THAT(start(device + fmt::format("bus = {{ {} }}", bar_bus)),
               has_text("its PMU '" + kernels + "_1'"));
    REQUIRE(start(device + fmt::format("bus = {{ {}, take = true }}", bar_bus)) == "accepted");

    std::vector<std::string> drivers;
    for (const auto& match : service->hardware().resolve(kernels + "/event=1/"))
        drivers.push_back(service->hardware().entries()[match.pmu].pmu->info().driver);
    CHECK(drivers == std::vector<std::string>{"host", ours});
    CHECK(service->hardware().find(kernels + "_1").pmu->info().name == kernels + "_2364");
}

TEST_CASE_METHOD(Contested, "Another process is an owner if it can write to the same registers") {
    SECTION("through the BAR") {
        add_tool("rw-s", 0, pci("resource0"));
        check_held_by("'pcm' (process 4194303)");
    }
    SECTION("through /dev/mem") {
        add_tool("rw-s", bar_address, "dev/mem");
        check_held_by("'pcm' (process 4194303)");
    }
    SECTION("with the file only open so far") {
        add_tool("r--p", 0, pci("resource0"));
        check_held_by("'pcm' (process 4194303)");
    }
    SECTION("not another part of the BAR") {
        add_tool("rw-s", 0x1'0000, pci("resource0"));
        CHECK(start(l3c_on(bar_bus)) == "accepted");
    }
    SECTION("not if it only reads") {
        add_tool("r--s", bar_address, "dev/mem");
        CHECK(start(l3c_on(bar_bus)) == "accepted");
    }
}

TEST_CASE_METHOD(Contested, "Enabled counters are another tool's, and probing leaves them alone") {
    poke(path(pci("resource0")), l3c_control, 0x68);
    check_held_by("another tool");
    CHECK(peek(path(pci("resource0")), l3c_control) == 0x68);
}

TEST_CASE_METHOD(Contested, "Two devices cannot have the same registers, by whatever bus") {
    CHECK_THAT(start(l3c_on(bar_bus) + l3c_on("type = 'devmem', address = 0x200010, take = true", 1)),
               has_text("perfcored.toml:5 drives these registers"));
    CHECK(start(l3c_on(bar_bus) + l3c_on("type = 'devmem', address = 0x201000", 1)) == "accepted");
}

TEST_CASE_METHOD(Contested, "Devices whose pages interleave and share no register do not overlap") {
    const auto description = path("pages.toml");
    sysfs.write("pages.toml",
                "name = 'dut'\nwindow = 0x3000\nformats.event = 'config:0'\nevents.ticks.terms = 'event=0'\n"
                "bank = { events = ['ticks'], offset = 0x2000, width = 32, peak_per_second = 1, enable = { "
                "offset = 0, bits = 0 } }");
    const auto device_at = [&](unsigned address) {
        return fmt::format(
            "[[device]]\ndriver = 'described'\ndescription = '{0}'\nsocket = 0\nname = 'at_{1}'\n"
            "bus = {{ type = 'devmem', address = {1} }}\n",
            description.native(), address);
    };
    CHECK_THAT(start(device_at(0x20'0000) + device_at(0x20'2000)), has_text("drives these registers"));
    CHECK(start(device_at(0x20'0000) + device_at(0x20'1000)) == "accepted");
}

TEST_CASE_METHOD(Contested, "A lock file that leads elsewhere is not truncated") {
    sysfs.write("precious", "text");
    std::filesystem::create_directories(path("locks"));
    if (GENERATE(false, true)) {
        link("locks/memory-200000", path("precious"));
    } else {
        std::filesystem::create_hard_link(path("precious"), path("locks/memory-200000"));
    }
    CHECK_THAT(start(l3c_on(bar_bus)), has_text("Cannot use the lock file"));
    CHECK(std::filesystem::file_size(path("precious")) == 5);
}

}  // namespace perfcore::testing
