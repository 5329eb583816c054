#include "backends/real/device_file.hpp"

#include <fcntl.h>

#include "backends/bus/faults.hpp"
#include "base/text_file.hpp"

namespace perfcore::real {

bool is_locked_down(const Roots& roots) {
    const auto levels = read_text(roots.sysfs / "kernel/security/lockdown");
    return levels && !levels->starts_with("[none]");
}

FileDescriptor DeviceFile::open(bool read_only) const {
    // O_SYNC makes a mapping of /dev/mem uncached.
    FileDescriptor fd(
        ::open(path.c_str(), (read_only ? O_RDONLY : O_RDWR) | O_SYNC | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
    if (!fd) throw failure(errno, "open");
    return fd;
}

Refusal DeviceFile::locked_down() const { return bus::locked_down(path.native(), host_pmu); }

Refusal DeviceFile::failure(int code, std::string_view action) const {
    if (code == EPERM && is_locked_down(roots)) return locked_down();
    if (code == EPERM || code == EACCES) return bus::missing_privilege(code, path.native(), privilege);
    if (code == ENOENT && !module.empty()) return bus::missing_module(path.native(), module);
    if (code == ENODEV && action != "map") return bus::removed(path.native());

    std::string_view remedy = "check the bus's keys against the device";
    if (code == EROFS) remedy = "mount it writable, which under systemd takes ProtectKernelTunables=no";
    if (code == ENOENT && path.parent_path() == roots.dev)
        remedy = "use a kernel that offers it, and under systemd set PrivateDevices=no";
    // EINVAL is kept for complaints that already name their line of the configuration.
    return Refusal(code == EINVAL ? EIO : code, "Cannot {} {} ({}); {}.", action, path.native(),
                   errno_text(code), remedy);
}

}  // namespace perfcore::real
