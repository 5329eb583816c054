#include "daemon/service/cgroups.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "proto/json.hpp"

namespace perfcore::daemon {
namespace {

bool is_utf8(const std::string& text) { return nlohmann::json::parse(proto::text_of(text)) == text; }

void add_real_cgroups(const std::string& top, const CgroupPath& path, std::vector<proto::Cgroup>& cgroups) {
    struct stat status{};
    if (::stat((top + path.text()).c_str(), &status) != 0) return;
    cgroups.push_back({path.text(), status.st_ino});
    if (status.st_nlink == 2) return;  // It has no children, so its dozens of files need no listing.
    std::error_code removed_meanwhile;
    std::vector<std::string> children;
    for (std::filesystem::directory_iterator each(top + path.text(), removed_meanwhile); each != end(each);
         each.increment(removed_meanwhile)) {
        if (each->is_directory(removed_meanwhile)) children.push_back(each->path().filename());
    }
    std::ranges::sort(children);
    for (const std::string& name : children) {
        if (is_utf8(name)) add_real_cgroups(top, path / CgroupPath(name), cgroups);
    }
}

}  // namespace

Cgroups::Cgroups(Clock& clock, Core& core, const emulator::EmulatedMachine* emulated,
                 std::filesystem::path proc)
    : clock_(clock), core_(core), emulated_(emulated), proc_(std::move(proc)), review_(clock, [this] {
          review_all();
      }) {}

const host::CgroupMount& Cgroups::mount() {
    if (mount_) return *mount_;
    const auto ours =
        host::TaskCgroups::read(FileDescriptor(::open((proc_ / "self").c_str(), O_PATH | O_CLOEXEC)));
    if (!ours || ours->mounts.empty()) {
        throw Refusal(ENODEV,
                      "The daemon sees no cgroup2 mount, nor one of v1 with perf_event; mount one for it.");
    }
    return mount_.emplace(
        *std::ranges::min_element(ours->mounts, {}, [](const auto& each) { return each.root.size(); }));
}

std::optional<CgroupPath> Cgroups::from_proc(const std::string& path) {
    if (path.starts_with("/..") || mount().root.starts_with("/..")) return std::nullopt;
    const CgroupPath root(mount().root);
    return root.contains(CgroupPath(path)) ? std::optional(root.path_to(CgroupPath(path))) : std::nullopt;
}

Ref<const Cgroup> Cgroups::find(const CgroupPath& path) {
    if (emulated_ != nullptr) {
        const auto found = emulated_->cgroups().find(path);
        return found != emulated_->cgroups().end() ? found->second : nullptr;
    }
    FileDescriptor folder(::open((mount().point + path.text()).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat status{};
    if (!folder || ::fstat(folder.get(), &status) != 0) {
        const int code = errno;
        if (code == ENOENT || code == ENOTDIR || code == ENODEV) return nullptr;
        throw Refusal(code, "The daemon cannot open that cgroup's folder: {}.", errno_text(code));
    }
    Ref<Cgroup>& held = held_[status.st_ino];
    if (!held) {
        held = new Cgroup(path, status.st_ino);
        held->folder = std::move(folder);
    }
    if (!review_.armed()) review_.arm(clock_.now() + std::chrono::seconds{1});
    return held;
}

Steps<std::vector<proto::Cgroup>> Cgroups::list(CgroupPath top) {
    std::vector<proto::Cgroup> cgroups;
    if (emulated_ != nullptr) {
        for (const auto& [path, cgroup] : emulated_->cgroups()) {
            if (top.contains(path)) cgroups.push_back({top.path_to(path).text(), cgroup->id});
        }
        co_return cgroups;
    }
    const std::string folder = mount().point + top.text();
    const auto walk = [&] {
        add_real_cgroups(folder, {}, cgroups);
        return std::move(cgroups);
    };
    co_return co_await on_worker(walk);
}

void Cgroups::review(const Cgroup& cgroup) {
    if (!cgroup.folder || ::faccessat(cgroup.folder.get(), "cgroup.procs", F_OK, 0) == 0 || errno != ENOENT)
        return;
    const Ref<Cgroup> removed = held_.extract(cgroup.id).mapped();
    core_.cgroup_removed(*removed);
    removed->folder = {};
}

void Cgroups::release(const Ref<const Cgroup>& cgroup) {
    if (cgroup && cgroup->folder && cgroup->use_count() == 2) held_.erase(cgroup->id);
}

Cgroups::Saved Cgroups::save(const Cgroup& cgroup, LentDescriptors& lent) {
    return {cgroup.id, cgroup.path.text(),
            cgroup.folder ? std::optional(lent.add(cgroup.folder.get())) : std::nullopt};
}

Ref<const Cgroup> Cgroups::restore(const Saved& saved, ReceivedDescriptors& received) {
    const CgroupPath path(saved.path);
    if (auto same = emulated_ != nullptr ? find(path) : nullptr; same && same->id == saved.id) return same;
    const Ref<Cgroup> cgroup = new Cgroup(path, saved.id);
    if (!saved.folder) return cgroup;
    cgroup->folder = received.take(*saved.folder);
    review_.arm(clock_.now() + std::chrono::seconds{1});
    return held_[saved.id] = cgroup;
}

void Cgroups::review_all() {
    std::erase_if(held_, [](const auto& entry) { return entry.second->use_count() == 1; });
    for (auto each = held_.begin(); each != held_.end();) review(*each++->second);
    if (!held_.empty()) review_.arm(clock_.now() + std::chrono::seconds{1});
}

}  // namespace perfcore::daemon
