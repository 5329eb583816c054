// A refusal offers only the remedies that would work on the kernel at hand.

#include "tests/support/catch.hpp"
#include "tests/support/fake_device_files.hpp"

namespace perfcore::testing {
namespace {

class Advised : public FakeHost {
public:
    static constexpr const char* platform_bus = "type = 'devmem', address = 0x300000";

    /// Returns the folder of the driver, which has a `module` link even if it is built in.
    std::string bind(const std::string& device, const std::string& driver, const std::string& module) const {
        const std::string folder = "sys/drivers/" + driver;
        sysfs.write(device + "/uevent", "DRIVER=" + driver);
        sysfs.write("sys/module/" + module + "/uevent", "");
        link(folder + "/module", path("sys/module/" + module));
        link(device + "/driver", path(folder));
        return folder;
    }
    void load(const std::string& module) const { sysfs.write("sys/module/" + module + "/initstate", "live"); }
    void add_pmu_below(const std::string& folder, const std::string& name) const {
        sysfs.write(folder + "/" + name + "/type", "12");
        link("sys/bus/event_source/devices/" + name, path(folder + "/" + name));
    }

    const std::string function_folder = std::string("sys/bus/pci/devices/") + function;
};

}  // namespace

TEST_CASE_METHOD(Advised, "A driver is to be unbound only if it has an unbind file") {
    const std::string driver = bind(function_folder, "i6300ESB timer", "i6300esb");
    CHECK_THAT(start(l3c_on(bar_bus)), has_text("'i6300ESB timer'; put take = true in its bus."));
    load("i6300esb");
    CHECK_THAT(start(l3c_on(bar_bus)),
               has_text("; unload the module i6300esb or block it") && !has_text("unbind"));
    sysfs.write(driver + "/unbind", "");
    const std::string unbind = "; write 0000:00:03.0 to " + path(pci("driver/unbind")).native();
    CHECK_THAT(start(l3c_on(bar_bus)), has_text(unbind) && !has_text("host backend"));
    CHECK_THAT(start(l3c_on("type = 'uio', device = '00:03.0'")), has_text(unbind));
}

TEST_CASE_METHOD(Advised, "ThunderX2's driver is found by its parent's claim, whatever its PMU is called") {
    sysfs.write("proc/iomem", "00300000-0030ffff : CAV901D:01\n  00300000-0030ffff : CAV901C:01");
    sysfs.write("sys/bus/platform/devices/CAV901D:01/uevent", "");
    bind("sys/bus/platform/devices/CAV901C:01", "tx2-uncore-pmu", "thunderx2_pmu");
    load("thunderx2_pmu");
    add_pmu_below("sys/bus/platform/devices/CAV901C:00", "uncore_dmc_1");
    add_pmu_below("sys/bus/platform/devices/CAV901C:01", "uncore_l3c_-1");
    CHECK_THAT(start(l3c_on(platform_bus)), has_text("host backend, which has 'uncore_l3c_-1'") &&
                                                has_text("unload the module thunderx2_pmu") &&
                                                !has_text("unbind"));
}

TEST_CASE_METHOD(Advised, "A built-in driver with no unbind file leaves its PMU, or take") {
    sysfs.write("proc/iomem", "00300000-0030ffff : HISI0244:00");
    bind("sys/bus/platform/devices/HISI0244:00", "hisi_hha_pmu", "hisi_uncore_hha_pmu");
    sysfs.add_pmu("hisi_sccl1_hha0", 12);  // with no parent, as on older kernels
    CHECK_THAT(
        start(l3c_on(platform_bus)),
        has_text("'hisi_hha_pmu'; count through the host backend, which has 'hisi_sccl1_hha0' and needs no "
                 "[[device]], or put take = true in its bus."));
}

TEST_CASE_METHOD(Advised, "No bus advises taking a device from cxl_pci, though sysfs would allow it") {
    sysfs.write(bind(function_folder, "cxl_pci", "cxl_pci") + "/unbind", "");
    load("cxl_pci");
    const auto bus = GENERATE(as<std::string>{}, bar_bus, "type = 'devmem', address = 0x210000",
                              "type = 'pci_config', device = '00:03.0'", "type = 'uio', device = '00:03.0'");
    CHECK_THAT(start(l3c_on(bus)), has_text("leave that driver bound") && has_text("take = true") &&
                                       !has_text("unbind") && !has_text("unload") && !has_text("modprobe") &&
                                       !has_text("host backend"));
    add_pmu_below(pci("pmu_mem0.0"), "cxl_pmu_mem0.0");
    CHECK_THAT(start(l3c_on(bus)), has_text("host backend, which has 'cxl_pmu_mem0.0'"));
}

TEST_CASE_METHOD(Advised, "A host PMU's driver is to be unloaded only if it is a module") {
    sysfs.add_thunderx2();
    CHECK_THAT(start(l3c_on(bar_bus)),
               has_text("host backend, which has 'uncore_l3c_0'") && !has_text("unload"));
    load("thunderx2_pmu");
    CHECK_THAT(start(l3c_on(bar_bus)), has_text("unload the module thunderx2_pmu"));
}

TEST_CASE_METHOD(Advised, "Lockdown points to the host backend only if the kernel has the PMU") {
    sysfs.write("sys/kernel/security/lockdown", "none [integrity] confidentiality");
    for (const char* node : {"dev/cpu/2/msr", "dev/cpu/3/msr"}) make(node, 0);
    bind(function_folder, "snbep_uncore", "intel_uncore");
    const auto open_msrs = [&] { buses().open_msrs(bus_table("type = 'msr'"), Cpu{2}); };
    const auto open_config = [&] { open("type = 'pci_config', device = '00:03.0', take = true"); };

    CHECK_THAT(refusal_of(open_msrs), has_text("; boot without lockdown"));
    sysfs.add_pmu("uncore_cbox_0", 12);
    CHECK_THAT(refusal_of(open_msrs),
               has_text("in lockdown") && has_text("host backend, which has 'uncore_cbox_0'"));
    if (GENERATE(false, true)) {
        sysfs.add_pmu("uncore_imc_0", 13);
        CHECK_THAT(refusal_of(open_config),
                   has_text("in lockdown") && has_text("host backend, which has 'uncore_imc_0'"));
    } else {
        CHECK_THAT(refusal_of(open_config), has_text("; boot without lockdown"));
    }
}

}  // namespace perfcore::testing
