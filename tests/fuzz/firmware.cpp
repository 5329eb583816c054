#include "base/data/toml_file.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/fake_firmware.hpp"

namespace perfcore::fuzz {
namespace {

struct TwoSockets : testing::FakeFirmware {
    TwoSockets() : FakeFirmware("1,4", {{1, 0}, {4, 2}}) {
        add_container(0, {0, 1});
        add_container(1, {4});
        add_container(2, {5});
        add_node(0, "0-1");
    }

    void check_report() const {
        const std::string text = report();
        const Setting file = data::parse_toml(text, "report");
        file.allow_only({"device"});
        for (const Setting& device : file.tables("device")) {
            device.allow_only({"driver", "bus", "socket", "cpus", "page1", "atomic", "identity", "node",
                               "hid", "index", "memdev"});
            require(device.at("socket").integer(0, 2) != 1, "a device is on a socket that exists", text);
            if (const Setting* offset = device.at("bus").find("offset"))
                require(offset->integer(0, 0xF'0000) % 0x1'0000 == 0, "a CPMU is within its BAR", text);
        }
        const bool refused = text.find("\n# The APMT is refused") != std::string::npos ||
                             text.find("\n# The capabilities of") != std::string::npos;
        require(!refused || file.tables("device").empty(), "damaged data gives no device", text);
    }
};

}  // namespace

// As it is, and again with its length and checksum made right, which chance would seldom do.
void apmt(std::string_view input) {
    static const TwoSockets machine;
    machine.set_apmt(std::string(input));
    machine.check_report();
    if (input.size() < 10) return;
    machine.set_apmt(testing::sealed(std::string(input)));
    machine.check_report();
}

// The input is configuration space from 0x100: cut short there, and again filled out with zeros.
void capabilities(std::string_view input) {
    static const TwoSockets machine;
    std::string config = std::string(0x100, '\0').append(input);
    for (const std::size_t size : {config.size(), std::size_t{4096}}) {
        config.resize(size);
        machine.add_cxl_device("0000:0d:00.0", config, 0);
        machine.check_report();
    }
}

}  // namespace perfcore::fuzz
