#include "backends/host/tracepoints.hpp"

#include <algorithm>
#include <cctype>

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::host {
namespace {

FileDescriptor events_folder_in(const FileDescriptor& tracefs) {
    return FileDescriptor(tracefs ? openat(tracefs.get(), "events", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1);
}

/// The entry of that name in any case. A client's text goes into a path only if it is a plain word.
std::optional<std::string> entry_named(std::string_view name, const std::string& folder, int at) {
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (!name.empty() && std::ranges::all_of(name, is_plain) &&
        faccessat(at, fmt::format("{}/{}", folder, name).c_str(), F_OK, 0) == 0)
        return std::string(name);
    const std::vector<std::string> entries = list_folder(folder, at);
    auto found = std::ranges::find(entries, name);
    if (found == entries.end()) found = std::ranges::find(entries, lower_case(name), lower_case);
    if (found == entries.end()) return std::nullopt;
    return *found;
}

}  // namespace

int TracepointCatalog::events_folder() const {
    const std::scoped_lock lock(mutex_);
    if (!events_) events_ = open_events_folder();
    return events_.get();
}

std::optional<gid_t> TracepointCatalog::open_for_group() const {
    try {
        struct stat status{};
        return ::fstat(events_folder(), &status) == 0 ? std::optional(status.st_gid) : std::nullopt;
    } catch (const Refusal&) {
        return std::nullopt;
    }
}

FileDescriptor TracepointCatalog::open_events_folder() const {
    bool forbidden = false;
    for (const char* place : {"kernel/tracing", "kernel/debug/tracing"}) {
        // A bare O_PATH does not set off the automount that debugfs keeps there.
        const FileDescriptor tracefs(::open((sysfs_ / place).c_str(), O_PATH | O_CLOEXEC));
        if (auto folder = events_folder_in(tracefs)) return folder;
        forbidden = forbidden || errno == EACCES;
    }

    const int mount = kernel_.mount_private_tracefs();
    const FileDescriptor tracefs(mount);
    if (auto folder = events_folder_in(tracefs)) return folder;
    const int code = mount < 0 ? -mount : errno;
    if (code == ENODEV) {
        throw Refusal(ENOENT,
                      "Tracepoints cannot be looked up, as this kernel has no tracefs; use one built "
                      "with CONFIG_EVENT_TRACING.");
    }
    throw Refusal(
        forbidden ? EACCES : code,
        "Tracepoints cannot be looked up: tracefs is not mounted where the daemon may read it, and a "
        "private mount failed ({}). Run the daemon as root, or mount it with 'mount -t tracefs nodev "
        "{}' and let the daemon's user read it.",
        errno_text(code), (sysfs_ / "kernel/tracing").string());
}

std::vector<events::Alias> TracepointCatalog::aliases() const {
    int root = -1;
    try {
        root = events_folder();
    } catch (const Refusal&) {
        return {};
    }
    std::vector<events::Alias> names;
    for (const std::string& subsystem : list_folder(".", root)) {
        for (const std::string& event : list_folder(subsystem, root)) {
            if (faccessat(root, fmt::format("{}/{}/id", subsystem, event).c_str(), F_OK, 0) == 0) {
                names.push_back({.name = fmt::format("{}:{}", subsystem, event)});
            }
        }
    }
    return names;
}

std::optional<events::Alias> TracepointCatalog::find(std::string_view name) const {
    const auto colon = name.find(':');
    if (colon == std::string_view::npos) return std::nullopt;

    const int root = events_folder();
    const auto subsystem = entry_named(name.substr(0, colon), ".", root);
    const auto event = subsystem ? entry_named(name.substr(colon + 1), *subsystem, root) : std::nullopt;
    if (!event) return std::nullopt;

    const auto text = read_text(fmt::format("{}/{}/id", *subsystem, *event), root);
    if (!text && errno == EACCES) {
        throw Refusal(EACCES,
                      "The daemon may not read the id of tracepoint {} in tracefs; run it as root, or "
                      "let its user read tracefs.",
                      quote(name));
    }
    const auto id = number_in<std::uint64_t>(text.value_or(""));
    if (!id) return std::nullopt;
    return events::Alias{.name = fmt::format("{}:{}", *subsystem, *event),
                         .terms = fmt::format("config={}", *id)};
}

}  // namespace perfcore::host
