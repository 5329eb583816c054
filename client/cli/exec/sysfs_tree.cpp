#include "client/cli/exec/sysfs_tree.hpp"

#include <algorithm>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "proto/events/generic_names.hpp"

namespace perfcore::cli::exec {
namespace {

namespace fs = std::filesystem;

template <typename Value>
void write_attribute(const fs::path& file, const Value& value) {
    fs::create_directories(file.parent_path());
    if (!(std::ofstream(file) << fmt::format("{}\n", value) << std::flush)) {
        const int code = errno;
        throw Refusal(code, "Cannot write {}: {}. Set TMPDIR to a folder with room.", quote(file.native()),
                      errno_text(code));
    }
}

std::string as_file_name(const std::string& name) {
    if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos)
        throw Refusal(EINVAL, "{} cannot be a name in sysfs. Rename it in the daemon.", quote(name));
    return name;
}

std::string cpu_list_of(const OfferedPmu& offered) {
    std::vector<Cpu> cpus;
    for (const int cpu : offered.cpus) cpus.push_back(Cpu{cpu});
    std::ranges::sort(cpus);
    return format_cpu_list(cpus);
}

void write_event(const fs::path& folder, const std::string& name, const proto::NamedEvent& event) {
    // Newer perfs look a name up in lower case, however it was typed.
    const std::string file = folder / "events" / lower_case(as_file_name(name));
    write_attribute(file, event.encoding);
    if (event.scale != 1) write_attribute(file + ".scale", event.scale);
    if (!event.unit.empty()) write_attribute(file + ".unit", event.unit);
}

// perf 6.12 takes a generic name that a PMU has no file for to mean the event of the host's CPU.
// So each gets a file, and one that the PMU lacks a code that no driver accepts.
void write_generic_names(const fs::path& folder, const proto::Pmu& pmu) {
    for (const events::Alias& generic : events::generic_cpu_aliases()) {
        const auto names = events::find_generic_name(generic.name).value().names;
        const auto own = std::ranges::find_first_of(pmu.events, names, {}, &proto::NamedEvent::name);
        const proto::NamedEvent event =
            own != pmu.events.end() ? *own : proto::NamedEvent{.encoding = "config=0xffffffffffffffff"};
        for (const std::string& name : names) {
            if (!fs::exists(folder / "events" / lower_case(name))) write_event(folder, name, event);
        }
    }
}

void write_pmu(const fs::path& folder, const OfferedPmu& offered) {
    const proto::Pmu& pmu = offered.pmu;
    write_attribute(folder / "type", offered.type);
    write_attribute(folder / (pmu.uncore ? "cpumask" : "cpus"), cpu_list_of(offered));
    if (!pmu.identifier.empty()) write_attribute(folder / "identifier", pmu.identifier);
    for (const auto& [term, layout] : pmu.formats)
        write_attribute(folder / "format" / as_file_name(term), layout);
    for (const proto::NamedEvent& event : pmu.events) {
        write_event(folder, event.name, event);
    }
    if (!pmu.uncore) write_generic_names(folder, pmu);
}

// For --per-socket. An uncore PMU that spans the machine has one instance on each socket.
void write_emulated_sockets(const fs::path& tree, const OfferedPmu& offered) {
    const proto::Pmu& pmu = offered.pmu;
    if (!pmu.emulated || !pmu.uncore || (!pmu.socket && pmu.cpus.size() == 1)) return;
    for (int instance = 0; const int cpu : offered.cpus) {
        write_attribute(tree / fmt::format("devices/system/cpu/cpu{}/topology/physical_package_id", cpu),
                        pmu.socket.value_or(instance++));
    }
}

/// Links whatever `real` has and `ours` lacks, and does the same in the folders that both have.
void link_the_rest(const fs::path& ours, const fs::path& real) {
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(real, absent)) {
        if (is_offered_pmu(entry)) continue;  // Its type would now mean one of ours.
        const fs::path twin = ours / entry.path().filename();
        if (!fs::exists(twin)) {
            fs::create_symlink(entry, twin);
        } else if (fs::is_directory(twin)) {
            link_the_rest(twin, entry);
        }
    }
}

}  // namespace

// The links come last, so that no write can follow one into the real sysfs.
void build_sysfs_tree(const fs::path& tree, const fs::path& sysfs, const Offer& offer) {
    fs::create_directories(tree / pmu_folder);
    for (const OfferedPmu& offered : offer) {
        if (offered.stands_for_kernels()) continue;
        write_pmu(tree / pmu_folder / as_file_name(offered.name), offered);
        write_emulated_sockets(tree, offered);
    }
    link_the_rest(tree, sysfs);
}

}  // namespace perfcore::cli::exec
