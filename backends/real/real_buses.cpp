#include "backends/real/real_buses.hpp"

#include <algorithm>
#include <set>

#include <sys/stat.h>

#include <fmt/ranges.h>

#include "backends/bus/faults.hpp"
#include "backends/real/cpu_files.hpp"
#include "backends/real/iomem.hpp"
#include "base/text.hpp"

namespace perfcore::real {
namespace {

void expect_type(const Setting& bus, const std::vector<std::string>& usable) {
    const Setting& type = bus.at("type");
    if (lower_case(type.text()) == "emulator")
        bus.reject("a model exists only on an emulated machine; use --emulate.");
    type.choice(usable);
    if (const Setting* take = bus.find("take")) take->boolean();
}

/// The window, if it starts where `start` says.
Range window_from(const Setting* start, const Window& window) {
    const auto first = start != nullptr ? static_cast<std::uint64_t>(start->integer(0, 1LL << 62)) : 0;
    if (first % 4 != 0) start->reject(fmt::format("{:#x} is unaligned; give a multiple of 4.", first));
    return Range::of(first, window.bytes);
}

std::vector<Range> parts_of(const Window& window, std::uint64_t first) {
    std::vector<Range> parts;
    for (const auto [offset, bytes] : window.used) parts.push_back(Range::of(first + offset, bytes));
    return parts;
}

void expect_room(const Setting& bus, Range window, std::uint64_t bytes, const std::string& container) {
    if (window.last < bytes) return;
    bus.reject_as_unmet(
        fmt::format("the driver needs {:#x} bytes from offset {:#x}, but {} has only {:#x} in all.",
                    window.bytes(), window.first, container, bytes));
}

MappedWindow::Witness witness_of(const std::optional<PciFunction>& function) {
    if (!function) return {};
    const auto config = std::make_shared<ConfigFile>(*function, true);
    config->confirm_decoding();
    return [config] { config->confirm_decoding(); };
}

}  // namespace

RealBuses::RealBuses(Setup setup, const Machine& machine, Clock& clock)
    : roots_(std::move(setup.roots)),
      poller_(setup.poller),
      check_only_(setup.check_only),
      machine_(machine),
      clock_(clock),
      ownership_(roots_, check_only_, setup.predecessor) {}

std::shared_ptr<bus::Mmio> RealBuses::open_mmio(const Setting& bus, const Window& window) {
    expect_type(bus, {"pci", "devmem", "uio", "file", "pci_config"});
    const std::string type = lower_case(bus.at("type").text());
    if (type == "pci") return open_bar(bus, window);
    if (type == "devmem") return open_devmem(bus, window);
    if (type == "uio") return open_uio(bus, window);
    if (type == "file") return open_file(bus, window);
    return open_config(bus, window);
}

std::shared_ptr<bus::Msrs> RealBuses::open_msrs(const Setting& bus, Cpu cpu) {
    expect_type(bus, {"msr"});
    bus.allow_only({"type", "take"});
    auto msrs = std::make_shared<MsrFiles>(roots_, package_of(cpu));
    claim_files(bus, fmt::format("msr-socket{}", machine_.socket_of(cpu)), msrs->paths());
    return msrs;
}

std::shared_ptr<bus::Msrs> RealBuses::open_some_msrs(const Setting& bus, const Window& window) {
    expect_type(bus, {"msr"});
    bus.allow_only({"type", "cpus", "take"});
    std::vector<Cpu> cpus = package_of(window.cpu.value());
    if (const Setting* given = bus.find("cpus")) {
        const std::vector<Cpu> sharers = given->cpus();
        std::erase_if(cpus, [&](Cpu cpu) { return std::ranges::count(sharers, cpu) == 0; });
        if (cpus.empty()) given->reject_as_unmet("none of these CPUs is online in the device's socket.");
    }
    auto msrs = std::make_shared<MsrFiles>(roots_, cpus);
    if (window.read_only) return msrs;
    Stake stake{
        .identity = {msrs->paths().front()},
        .lock_file = roots_.locks / fmt::format("msr-cpu{}-{:x}", cpus.front(), window.used.front().offset),
        .parts = parts_of(window, 0)};
    for (const auto& file : msrs->paths()) stake.ways_in.push_back({file});
    ownership_.claim(bus, stake);
    return msrs;
}

std::vector<Cpu> RealBuses::package_of(Cpu cpu) const {
    std::vector<Cpu> package;
    std::ranges::copy_if(machine_.cpus(), std::back_inserter(package),
                         [&](Cpu each) { return machine_.socket_of(each) == machine_.socket_of(cpu); });
    return package;
}

std::shared_ptr<bus::Sprs> RealBuses::open_sprs(const Setting& bus, Cpu cpu) {
    expect_type(bus, {"spr"});
    bus.allow_only({"type", "take"});
    if (!pvr_) pvr_ = SprFiles::read_pvr(roots_);
    auto sprs = std::make_shared<SprFiles>(roots_, cpu, *pvr_);
    claim_files(bus, fmt::format("spr-cpu{}", cpu), sprs->paths());
    return sprs;
}

bool RealBuses::kernel_has_pmu(const std::string& name) const {
    return bus::kernel_pmu(roots_.sysfs, {name}).has_value();
}

std::vector<std::string> RealBuses::finish_device(const Setting& bus, const DevicePmus& pmus) {
    ownership_.admit(bus, pmus);
    return ownership_.take_warnings();
}

std::shared_ptr<bus::Mmio> RealBuses::open_bar(const Setting& bus, const Window& window) {
    bus.allow_only({"type", "device", "bar", "offset", "take"});
    const PciFunction function = PciFunction::named(roots_, bus.at("device"));
    const unsigned index = bus.integer_or("bar", 0U, 0, 5);
    const auto bars = function.memory_bars();
    const auto bar = std::ranges::find(bars, index, &PciFunction::Bar::index);
    if (bar == bars.end()) {
        bus.reject_as_unmet(
            fmt::format("BAR {0} of {1} is not assigned memory; 'lspci -vvs {1}' shows its regions.", index,
                        function.address()));
    }
    const Range within = window_from(bus.find("offset"), window);
    expect_room(bus, within, bar->range.bytes(), fmt::format("BAR {}", index));

    const Route route{.door = function.door(fmt::format("resource{}", index)),
                      .pages = pages_of_bar(bar->range, within, page_size()),
                      .physical = Range::of(bar->range.first + within.first, window.bytes),
                      .function = function};
    Mapping mapping = map(bus, window, route, route.door.open(window.read_only));
    return std::make_shared<MappedWindow>(std::move(mapping), window, route.door.path, witness_of(function));
}

std::shared_ptr<bus::Mmio> RealBuses::open_devmem(const Setting& bus, const Window& window) {
    bus.allow_only({"type", "address", "take"});
    const Range physical = window_from(&bus.at("address"), window);
    const auto function = PciFunction::at(roots_, physical.first);
    const auto holder = kernel_use_of(roots_, physical, function).holder;
    const Route route{.door = {.roots = roots_,
                               .path = roots_.dev / "mem",
                               .privilege = "root, with CAP_SYS_RAWIO",
                               .host_pmu = holder ? holder->pmu : std::nullopt},
                      .pages = pages_around(physical, page_size()),
                      .physical = physical,
                      .function = function};
    Mapping mapping = map(bus, window, route, route.door.open(window.read_only));
    return std::make_shared<MappedWindow>(std::move(mapping), window, route.door.path,
                                          witness_of(route.function));
}

std::shared_ptr<bus::Mmio> RealBuses::open_uio(const Setting& bus, const Window& window) {
    bus.allow_only({"type", "device", "map", "offset", "take"});
    const std::string node = uio_node_named(roots_, bus.at("device"));
    const unsigned index = bus.integer_or("map", 0U, 0, 4);
    const UioMap uio = uio_map(roots_, node, index, bus);
    const Range within = window_from(bus.find("offset"), window);
    expect_room(bus, within, uio.registers.bytes(), fmt::format("map {}", index));

    const Range in_map = Range::of(uio.registers.first + within.first, window.bytes);
    const Route route{.door = {roots_, roots_.dev / node},
                      .pages = pages_of_uio_map(index, in_map, page_size()),
                      .physical = Range::of(uio.physical + in_map.first, window.bytes),
                      .function = PciFunction::behind_uio(roots_, node),
                      .through_uio = true};
    FileDescriptor fd = route.door.open(window.read_only);
    Mapping mapping = map(bus, window, route, fd);
    auto witness = witness_of(route.function);
    auto interrupt = window.read_only ? nullptr : interrupt_of(bus, route, std::move(fd));
    return std::make_shared<MappedWindow>(std::move(mapping), window, route.door.path, std::move(witness),
                                          std::move(interrupt));
}

std::shared_ptr<bus::Mmio> RealBuses::open_file(const Setting& bus, const Window& window) {
    bus.allow_only({"type", "path", "offset", "take"});
    const Setting& path = bus.at("path");
    std::error_code absent;
    const DeviceFile door{roots_, std::filesystem::canonical(path.path(), absent), "permission on that file"};
    if (absent || !std::filesystem::is_regular_file(door.path)) {
        path.reject_as_unmet(
            fmt::format("{} is no plain file{}; start what makes it first, or correct the path.",
                        quote(path.path().native()), absent ? " (" + absent.message() + ")" : ""));
    }
    const Range within = window_from(bus.find("offset"), window);
    const auto fd = std::make_shared<FileDescriptor>(door.open(window.read_only));
    expect_room(bus, within, std::filesystem::file_size(door.path), "the file");

    // No process is looked for, since the one that plays the device has the file mapped too.
    if (!window.read_only) {
        ownership_.claim(bus, {.identity = {door.path, within},
                               .lock_file = fmt::format("{}.{:x}.lock", door.path.native(), within.first),
                               .parts = parts_of(window, within.first)});
    }
    auto mapping = Mapping::of(fd->get(), pages_around(within, page_size()), window.read_only);
    if (!mapping) throw door.failure(errno, "map");

    // What is cut from a file's last page reads as zeros, and raises no SIGBUS.
    const auto witness = [fd, within, name = door.path.native()] {
        struct stat status{};
        if (::fstat(fd->get(), &status) != 0 || static_cast<std::uint64_t>(status.st_size) <= within.last)
            throw bus::removed(name);
    };
    return std::make_shared<MappedWindow>(std::move(*mapping), window, door.path, witness);
}

std::shared_ptr<bus::Mmio> RealBuses::open_config(const Setting& bus, const Window& window) {
    bus.allow_only({"type", "device", "devices", "take"});
    const PciFunction function = PciFunction::named(roots_, config_device(bus, window));
    ConfigFile file(function, window.read_only);
    expect_room(bus, Range::of(0, window.bytes), file.size(), "its configuration space");
    if (!window.read_only)
        claim_files(bus, "config-" + function.address(), {file.door().path}, kernel_driver_of(function));
    return std::make_shared<ConfigWindow>(std::move(file), window);
}

const Setting& RealBuses::config_device(const Setting& bus, const Window& window) const {
    std::set<int> sockets;
    for (const Cpu cpu : machine_.cpus()) sockets.insert(machine_.socket_of(cpu));
    const std::size_t needed = window.cpu ? sockets.size() : 1;

    const Setting* devices = bus.find("devices");
    if (devices != nullptr && bus.find("device") != nullptr)
        devices->reject("give device or devices, not both.");
    if ((devices != nullptr ? devices->list().size() : 1) != needed) {
        if (!window.cpu) bus.reject("this driver has one PCI device; name it with the key 'device'.");
        bus.reject(fmt::format("give devices = [...], with one address for each of the sockets {}, in order.",
                               fmt::join(sockets, ", ")));
    }
    if (devices == nullptr) return bus.at("device");
    if (!window.cpu) return devices->list().front();
    const auto rank = std::distance(sockets.begin(), sockets.find(machine_.socket_of(*window.cpu)));
    return devices->list()[static_cast<std::size_t>(rank)];
}

Mapping RealBuses::map(const Setting& bus, const Window& window, const Route& route,
                       const FileDescriptor& fd) {
    if (const auto bar = route.function ? route.function->bar_at(route.physical.first) : std::nullopt) {
        expect_room(bus, Range::of(route.physical.first - bar->range.first, window.bytes), bar->range.bytes(),
                    fmt::format("BAR {} of {}", bar->index, route.function->address()));
    }
    // A UIO driver is bound to its device, and may offer RAM, for the very purpose.
    const KernelUse use =
        route.through_uio ? KernelUse{} : kernel_use_of(roots_, route.physical, route.function);
    if (use.is_ram)
        bus.reject(fmt::format("{:#x} is RAM, and no device's registers; correct it.", route.physical.first));
    if (!window.read_only) ownership_.claim(bus, stake_of(route, window, use.holder));

    auto mapping = Mapping::of(fd.get(), route.pages, window.read_only);
    if (mapping) return std::move(*mapping);
    const int code = errno;
    if (route.through_uio || is_locked_down(roots_) || (code != EPERM && code != EINVAL))
        throw route.door.failure(code, "map");
    throw Refusal(EBUSY, "The kernel will not map {:#x} through {}, since {}; {}.", route.physical.first,
                  route.door.path.native(),
                  use.holder ? fmt::format("its driver {} has claimed the range", quote(use.holder->driver))
                             : "it is RAM or a driver has claimed it, as /proc/iomem shows",
                  use.holder.value_or(bus::KernelHolder{}).remedies("boot with iomem=relaxed"));
}

Stake RealBuses::stake_of(const Route& route, const Window& window,
                          std::optional<bus::KernelHolder> kernel_driver) const {
    const Extent memory{roots_.dev / "mem", route.physical};
    Stake stake{.identity = memory,
                .lock_file = roots_.locks / fmt::format("memory-{:x}", route.physical.first),
                .ways_in = {memory},
                .kernel_driver = std::move(kernel_driver),
                .parts = parts_of(window, route.physical.first)};
    if (route.through_uio) stake.ways_in.push_back({route.door.path});
    if (!route.function) return stake;

    if (const auto node = route.function->uio_node()) stake.ways_in.push_back({roots_.dev / *node});
    if (const auto bar = route.function->bar_at(route.physical.first)) {
        const std::uint64_t file_start = pages_around(bar->range, page_size()).file_offset;
        const Range in_file = Range::of(route.physical.first - file_start, route.physical.bytes());
        for (const char* suffix : {"", "_wc"}) {
            stake.ways_in.push_back(
                {route.function->folder() / fmt::format("resource{}{}", bar->index, suffix), in_file});
        }
    }
    return stake;
}

std::unique_ptr<UioInterrupt> RealBuses::interrupt_of(const Setting& bus, const Route& route,
                                                      FileDescriptor node) {
    if (poller_ == nullptr || !UioInterrupt::exists(node)) return nullptr;
    std::optional<ConfigFile> config;
    const auto holder = route.function ? route.function->holder() : std::nullopt;
    if (holder && holder->driver == "uio_pci_generic") {
        if (is_locked_down(roots_)) {
            ownership_.warn(bus, "In lockdown a PCI interrupt cannot be unmasked, so this device has none.");
            return nullptr;
        }
        config.emplace(*route.function, false);
    }
    auto interrupt = std::make_unique<UioInterrupt>(route.door, std::move(node), std::move(config), clock_);
    if (!check_only_) interrupt->listen(*poller_);
    return interrupt;
}

void RealBuses::claim_files(const Setting& bus, const std::string& lock,
                            const std::vector<std::filesystem::path>& files,
                            std::optional<bus::KernelHolder> kernel_driver) {
    Stake stake{.identity = {files.front()},
                .lock_file = roots_.locks / lock,
                .kernel_driver = std::move(kernel_driver)};
    for (const auto& file : files) stake.ways_in.push_back({file});
    ownership_.claim(bus, stake);
}

}  // namespace perfcore::real
