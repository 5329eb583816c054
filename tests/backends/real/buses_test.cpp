#include "tests/support/catch.hpp"
#include "tests/support/fake_device_files.hpp"

namespace perfcore::testing {

using bus::Reg32;
using bus::Reg64;
using real::Pages;
using real::Range;

TEST_CASE("Windows are found within pages of any size") {
    constexpr std::uint64_t small = 0x1000;
    constexpr std::uint64_t large = 0x1'0000;
    CHECK(real::pages_around(Range::of(0x6A01'1000, 0x1000), small) == Pages{0x6A01'1000, 0x1000, 0});
    CHECK(real::pages_around(Range::of(0x6A01'1000, 0x1000), large) == Pages{0x6A01'0000, large, 0x1000});
    CHECK(real::pages_around(Range::of(0x6A01'F000, 0x1000), large) == Pages{0x6A01'0000, large, 0xF000});
    CHECK(real::pages_around(Range::of(0x6A01'F000, 0x1004), large) == Pages{0x6A01'0000, 2 * large, 0xF000});

    const Range bar = Range::of(0x8000'4000, 0x4000);
    CHECK(real::pages_of_bar(bar, Range::of(0x1100, 0x100), small) == Pages{0x1000, small, 0x100});
    CHECK(real::pages_of_bar(bar, Range::of(0x1100, 0x100), large) == Pages{0, large, 0x5100});

    CHECK(real::pages_of_uio_map(2, Range::of(0x1'1000, 0x100), small) == Pages{0x2000, 0x1'2000, 0x1'1000});
    CHECK(real::pages_of_uio_map(2, Range::of(0x1'1000, 0x100), large) ==
          Pages{2 * large, 2 * large, 0x1'1000});
}

TEST_CASE_METHOD(FakeHost, "Each mapped bus reaches the bytes that it names") {
    make("registers", 0x2000);
    make("dev/uio3", 0x4'0000);
    sysfs.write("sys/class/uio/uio3/maps/map1/addr", "0x0000000090000000");
    sysfs.write("sys/class/uio/uio3/maps/map1/offset", "0x100");
    sysfs.write("sys/class/uio/uio3/maps/map1/size", "0x0000000000001000");
    const auto [bus, file, start] = GENERATE_REF(table<std::string, std::string, std::uint64_t>({
        {"type = 'pci', device = '00:03.0', offset = 0x10ff8", pci("resource0"), 0x1'0FF8},
        {"type = 'devmem', address = 0x101ff8", "dev/mem", 0x10'1FF8},
        {"type = 'uio', device = 'uio3', map = 1, offset = 8", "dev/uio3", real::page_size() + 0x108},
        {"type = 'file', offset = 0xff8, path = 'FILE'", "registers", 0xFF8},
    }));
    std::string keys = bus;
    if (keys.ends_with("'FILE'")) keys.replace(keys.find("FILE"), 4, path("registers"));
    const auto window = open(keys);

    window->write(Reg64{8}, 0x1122'3344'5566'7788);
    window->write(Reg32{8}, 0xAABB'CCDD);
    CHECK(peek(path(file), start + 8) == 0xAABB'CCDD);
    CHECK(peek(path(file), start + 12) == 0x1122'3344);
    poke(path(file), start + 0xFC, 42);
    CHECK(window->read(Reg32{0xFC}) == 42);
    CHECK(window->read(Reg64{0xF8}) == std::uint64_t{42} << 32);

    CHECK_THAT(refusal_of([&] { window->read(Reg32{0x100}); }), has_text("outside the device's 0x100 bytes"));
    CHECK_THAT(refusal_of([&] { window->write(Reg32{0xFFFF'FFFC}, 1); }), has_text("outside"));
    CHECK_THAT(refusal_of([&] { window->read(Reg64{4}); }), has_text("unaligned"));
}

TEST_CASE_METHOD(FakeHost, "A window that is only read is not written, locked or contested") {
    link(pci("driver"), "../drivers/snd_hda_intel");
    const auto window = open(bar_bus, {.bytes = 0x100, .read_only = true});
    CHECK(window->read(Reg32{0}) == 0);
    CHECK_THAT(refusal_of([&] { window->write(Reg32{0}, 1); }), has_text("EROFS"));
    CHECK_FALSE(std::filesystem::exists(path("locks")));
}

TEST_CASE_METHOD(FakeHost, "Zeros and ones are counts while the device answers, and its removal is final") {
    const std::uint32_t value = GENERATE(0U, 0xFFFF'FFFFU);
    const bool by_address = GENERATE(false, true);
    const auto window = open(by_address ? "type = 'devmem', address = 0x200000" : bar_bus);
    window->write(Reg32{0}, value);
    window->write(Reg32{4}, 7);
    CHECK(window->read(Reg32{0}) == value);

    poke(path(pci("config")), 4, 0xFFFF'FFFF);
    CHECK_THAT(refusal_of([&] { window->read(Reg32{0}); }), has_text("has been removed"));
    poke(path(pci("config")), 4, 0x2);
    CHECK_THAT(refusal_of([&] { window->read(Reg32{4}); }), has_text("has been removed"));
    CHECK_THAT(refusal_of([&] { window->write(Reg32{4}, 1); }), has_text("has been removed"));
}

TEST_CASE_METHOD(FakeHost, "SIGBUS is caught every time, for loads and stores") {
    const auto first = open("type = 'devmem', address = 0");
    const auto second = open("type = 'devmem', address = 0x1000");
    make("dev/mem", 0);
    CHECK_THAT(refusal_of([&] { first->read(Reg64{0}); }), has_text("raised SIGBUS"));
    CHECK_THAT(refusal_of([&] { second->write(Reg32{0}, 1); }), has_text("raised SIGBUS"));
    make("dev/mem", 0x2000);
    CHECK_THAT(refusal_of([&] { first->read(Reg64{0}); }), has_text("raised SIGBUS"));
}

TEST_CASE_METHOD(FakeHost, "Configuration space is chosen by the rank of the socket") {
    sysfs.set_cpus("1-2", {{1, 7}, {2, 3}});
    add_function("0000:7f:10.0");
    add_function("0000:ff:10.0");
    const std::string both = "type = 'pci_config', devices = ['0000:7f:10.0', '0000:FF:10.0']";
    const auto window = open(both, {.bytes = 0x100, .cpu = Cpu{1}});
    window->write(Reg32{0xD8}, 0x40'0304);
    CHECK(peek(path(pci("config", "0000:ff:10.0")), 0xD8) == 0x40'0304);
    CHECK(window->read(Reg32{0xD8}) == 0x40'0304);
    CHECK(open(both, {.bytes = 0x100, .cpu = Cpu{2}})->read(Reg32{0xD8}) == 0);
    CHECK_THAT(refusal_of([&] { window->read(Reg64{0xD8}); }), has_text("no 64-bit access"));

    CHECK_THAT(refusal_of([&] { open(both); }), has_text("has one PCI device"));
    CHECK_THAT(
        refusal_of([&] { open("type = 'pci_config', device = '00:03.0'", {.bytes = 4, .cpu = Cpu{1}}); }),
        has_text("each of the sockets 3, 7"));
}

TEST_CASE_METHOD(FakeHost, "A bus that leads nowhere is refused with the remedy") {
    const auto [bus, sentence] = GENERATE(table<std::string, std::string>({
        {"type = 'emulator', model = 'l3c_0'", "use --emulate"},
        {"type = 'msr'", "pci_config"},
        {"type = 'pci', device = '00:04.0'", "lspci -D"},
        {"type = 'pci', device = '../0000:00:03.0'", "lspci -D"},
        {"type = 'pci', device = '00:03.0', bar = 1", "BAR 1 of 0000:00:03.0 is not assigned memory"},
        {"type = 'pci', device = '00:03.0', offset = 0x1ff04", "has only 0x20000"},
        {"type = 'pci', device = '00:03.0', offset = 2", "multiple of 4"},
        {"type = 'pci', device = '00:03.0', ofset = 4", "Did you mean 'offset'"},
        {"type = 'pci', device = '00:03.0', take = 'yes'", "true or false"},
        {"type = 'devmem', address = 0x21ff04", "BAR 0 of 0000:00:03.0 has only"},
        {"type = 'devmem', address = -4", "is not between"},
        {"type = 'uio', device = 'uio0'", "modprobe uio"},
        {"type = 'file', path = 'no/such/file'", "No such file"},
        {"type = 'file', path = '.'", "is no plain file"},
    }));
    const std::string keys = bus;
    CHECK_THAT(refusal_of([&] { open(keys); }), has_text(sentence));
}

TEST_CASE_METHOD(FakeHost, "A function that does not decode its BARs is refused") {
    poke(path(pci("config")), 4, 0);
    CHECK_THAT(refusal_of([&] { open(bar_bus); }), has_text("memory decoding off"));
}

TEST_CASE_METHOD(FakeHost, "MSRs take a node for every CPU of the socket, and a kernel that allows writes") {
    const auto open_msrs = [&] { buses().open_msrs(bus_table("type = 'msr'"), Cpu{2}); };
    make("dev/cpu/2/msr", 0);
    CHECK_THAT(refusal_of(open_msrs), has_text("cpu/3/msr until the kernel module msr is loaded"));
    make("dev/cpu/3/msr", 0);
    sysfs.write("sys/kernel/security/lockdown", "none [integrity] confidentiality");
    CHECK_THAT(refusal_of(open_msrs), has_text("lockdown"));
    sysfs.write("sys/kernel/security/lockdown", "[none] integrity confidentiality");
    sysfs.write("sys/module/msr/parameters/allow_writes", "off");
    CHECK_THAT(refusal_of(open_msrs), has_text("write on to"));
    sysfs.write("sys/module/msr/parameters/allow_writes", "default");
    CHECK(refusal_of(open_msrs) == "accepted");
}

TEST_CASE_METHOD(FakeHost, "Described devices share a CPU's MSRs, but no one MSR") {
    make("dev/cpu/3/msr", 0x100);
    const auto open_msr = [&](std::uint32_t number, const char* file = "test.toml") {
        return buses().open_some_msrs(data::parse_toml("type = 'msr'\ncpus = '3'", file),
                                      {.cpu = Cpu{3}, .used = {{number, 1}}});
    };
    open_msr(0x10)->write(bus::Msr{0x10}, 7);
    CHECK(peek(path("dev/cpu/3/msr"), 0x10) == 7);
    CHECK(refusal_of([&] { open_msr(0x11); }) == "accepted");
    CHECK_THAT(refusal_of([&] { open_msr(0x10, "other.toml"); }), has_text("drives these registers"));
}

}  // namespace perfcore::testing
