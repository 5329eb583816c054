#include "daemon/system/privileges.hpp"

#include <algorithm>
#include <memory>

#include <grp.h>
#include <pwd.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::daemon {
namespace {

using Capabilities = std::vector<cap_value_t>;

template <typename T>
auto libcap_owned(T* object) {
    return std::unique_ptr<T, int (*)(void*)>(object, ::cap_free);
}

void must_drop(int result) {
    if (result == 0) return;
    const int code = errno;
    throw Refusal(code, "Cannot drop privileges: {}. A sandbox must allow capset, prctl and setgroups.",
                  errno_text(code));
}

Capabilities permitted_capabilities() {
    const auto state = libcap_owned(::cap_get_proc());
    Capabilities held;
    for (cap_value_t capability = 0; capability < ::cap_max_bits(); ++capability) {
        cap_flag_value_t value = CAP_CLEAR;
        ::cap_get_flag(state.get(), capability, CAP_PERMITTED, &value);
        if (value == CAP_SET) held.push_back(capability);
    }
    return held;
}

/// Leaves none inheritable, and so none ambient.
void set_capabilities(const Capabilities& permitted, const Capabilities& effective) {
    const auto state = libcap_owned(::cap_init());
    for (const cap_value_t each : permitted) ::cap_set_flag(state.get(), CAP_PERMITTED, 1, &each, CAP_SET);
    for (const cap_value_t each : effective) ::cap_set_flag(state.get(), CAP_EFFECTIVE, 1, &each, CAP_SET);
    must_drop(::cap_set_proc(state.get()));
}

void become(const RunAs& user) {
    int parent_death_signal = 0;  // which a change of user clears
    ::prctl(PR_GET_PDEATHSIG, &parent_death_signal);
    if (::initgroups(user.name.c_str(), user.gid) != 0 || ::setresgid(user.gid, user.gid, user.gid) != 0 ||
        ::cap_setuid(user.uid) != 0) {
        const int code = errno;
        throw Refusal(code, "Cannot become user {}: {}. Start perfcored as root, or remove [daemon] user.",
                      quote(user.name), errno_text(code));
    }
    ::prctl(PR_SET_PDEATHSIG, parent_death_signal);
}

void join_group(gid_t group) {
    std::vector<gid_t> groups(static_cast<std::size_t>(::getgroups(0, nullptr)));
    ::getgroups(static_cast<int>(groups.size()), groups.data());
    if (std::ranges::count(groups, group) == 0) groups.push_back(group);
    must_drop(::cap_setgroups(::getgid(), groups.size(), groups.data()));
}

Capabilities needed_of(const Capabilities& held, const std::vector<Need>& needs) {
    Capabilities kept;
    const auto works_with_kept = [&](const Need& need) {
        set_capabilities(held, kept);
        return need.works();
    };
    for (const Need& need : needs) {
        if (std::ranges::count(held, need.capability) == 0) continue;
        if (need.works && works_with_kept(need)) continue;
        kept.push_back(need.capability);
        if (need.works && !works_with_kept(need)) {
            kept.pop_back();
        } else if (!need.warning.empty()) {
            spdlog::warn("{}", need.warning);
        }
    }
    return kept;
}

}  // namespace

RunAs user_to_run_as(const std::string& name) {
    const passwd* entry = ::getpwnam(name.c_str());
    if (entry == nullptr || name != entry->pw_name) {
        throw Refusal(EINVAL, "There is no user {}; create it, or correct [daemon] user.", quote(name));
    }
    return {name, entry->pw_uid, entry->pw_gid};
}

void drop_privileges(const Privileges& wanted) {
    const Capabilities held = permitted_capabilities();
    if (!held.empty() && __libc_single_threaded == 0) {
        throw Refusal(EBUSY,
                      "A library has started a thread, which would keep every privilege; check LD_PRELOAD "
                      "and /etc/nsswitch.conf.");
    }
    if (wanted.user && wanted.user->uid != ::geteuid()) become(*wanted.user);
    if (wanted.extra_group && ::geteuid() != 0 && std::ranges::count(held, CAP_SETGID) > 0)
        join_group(*wanted.extra_group);
    if (!held.empty()) {
        const Capabilities kept = needed_of(held, wanted.needs);
        set_capabilities(kept, kept);
    }
    must_drop(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));  // or else an exec could bring them back
}

std::string describe_privileges() {
    std::vector<std::string> names;
    for (const cap_value_t capability : permitted_capabilities())
        names.emplace_back(libcap_owned(::cap_to_name(capability)).get());
    if (names.empty()) names.emplace_back("no capabilities");
    return fmt::format("user {} with {}", ::geteuid(), fmt::join(names, ", "));
}

}  // namespace perfcore::daemon
