#include "daemon/plugins/loader.hpp"

#include <array>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include <dlfcn.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/text.hpp"

namespace perfcore::daemon {
namespace {

namespace fs = std::filesystem;

// The daemon's own user is a client too, and must not gain the daemon's capabilities.
bool may_own_plugin(uid_t owner) {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held{};
    const bool has_no_capability =
        ::syscall(SYS_capget, &header, held.data()) == 0 && (held[0].permitted | held[1].permitted) == 0;
    return owner == 0 || (owner == ::geteuid() && has_no_capability);
}

// Whoever can write to a folder can replace what is in it, unless the folder is sticky. An ACL that lets
// anybody write shows in the group's bits.
void require_safe_path(const Setting& setting, const fs::path& file) {
    for (fs::path path = file;; path = path.parent_path()) {
        struct stat status{};
        if (::lstat(path.c_str(), &status) != 0)
            setting.reject(fmt::format("cannot look at {}: {}.", quote(path.native()), errno_text(errno)));
        if (!may_own_plugin(status.st_uid)) {
            setting.reject(
                fmt::format("{} belongs to user {}, who could run code as this daemon; give it to root.",
                            quote(path.native()), status.st_uid));
        }
        const bool is_sticky = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0;
        if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && !is_sticky) {
            setting.reject(
                fmt::format("others can write to {}, and so could run code as this daemon; use chmod go-w.",
                            quote(path.native())));
        }
        if (path == path.root_path()) return;
    }
}

void require_our_version(const Setting& setting, const fs::path& file) {
    std::ostringstream whole;
    whole << std::ifstream(file, std::ios::binary).rdbuf();
    const std::string bytes = std::move(whole).str();
    constexpr std::string_view mark = PERFCORE_PLUGIN_MARK;
    const std::size_t at = bytes.find(mark);
    if (at == std::string::npos)
        setting.reject(
            fmt::format("{} is no plug-in of perfcored, or cannot be read; it needs a PERFCORE_PLUGIN.",
                        quote(file.native())));
    if (const std::string_view version = bytes.c_str() + at + mark.size();
        version != PERFCORE_PLUGIN_VERSION) {
        setting.reject(
            fmt::format("the plug-in {} was built for perfcored {}, and this is '{}'; build it again.",
                        quote(file.native()), quote(version), PERFCORE_PLUGIN_VERSION));
    }
}

}  // namespace

Plugin load_plugins(std::span<const Setting> tables) {
    Plugin all;
    std::set<fs::path> loaded;
    for (const Setting& table : tables) {
        table.allow_only({"path"});
        const Setting& path = table.at("path");
        std::error_code absent;
        const fs::path file = fs::canonical(path.path(), absent);
        if (absent || !fs::is_regular_file(file))
            path.reject(fmt::format("{} is no file{}.", quote(path.path().native()),
                                    absent ? " (" + absent.message() + ")" : ""));
        if (!loaded.insert(file).second) continue;
        require_safe_path(path, file);
        require_our_version(path, file);

        void* const library = ::dlopen(file.c_str(), RTLD_NOW);
        void* const fill_in = library != nullptr ? ::dlsym(library, "perfcore_plugin") : nullptr;
        if (fill_in == nullptr) path.reject(fmt::format("cannot load the plug-in: {}.", ::dlerror()));
        Plugin one;
        reinterpret_cast<void (*)(Plugin&)>(fill_in)(one);
        all.drivers.insert(all.drivers.end(), one.drivers.begin(), one.drivers.end());
        all.models.insert(all.models.end(), one.models.begin(), one.models.end());
    }
    return all;
}

}  // namespace perfcore::daemon
