#include "backends/bus/faults.hpp"

#include "backends/bus/kernel_holder.hpp"

namespace perfcore::bus {

Refusal locked_down(std::string_view path, const std::optional<std::string>& host_pmu) {
    return Refusal(EPERM, "The kernel is in lockdown, which forbids this use of {}; {}.", path,
                   host_backend_or(host_pmu, "boot without lockdown, which Secure Boot turns on"));
}

Refusal missing_module(std::string_view path, std::string_view module) {
    return Refusal(ENOENT, "There is no {} until the kernel module {} is loaded; run 'modprobe {}'.", path,
                   module, module);
}

Refusal missing_privilege(int code, std::string_view path, std::string_view need) {
    return Refusal(code, "perfcored lacks the privilege to use {}; it takes {}.", path, need);
}

Refusal revoked(std::string_view path) {
    return Refusal(
        EIO,
        "An access to {} raised SIGBUS, as it does once a kernel driver claims the registers or the "
        "device is gone; restart perfcored to learn which.",
        path);
}

Refusal removed(std::string_view path) {
    return Refusal(ENODEV, "The device behind {} has been removed; restart perfcored once it is back.", path);
}

void check_access(const Window& window, std::uint32_t offset, std::uint32_t bytes, bool writes) {
    if (std::uint64_t{offset} + bytes > window.bytes || offset % bytes != 0) {
        throw Refusal(EIO,
                      "The {}-byte register at {:#x} is unaligned or outside the device's {:#x} bytes; check "
                      "that the bus leads to the device that the driver expects.",
                      bytes, offset, window.bytes);
    }
    if (writes && window.read_only) {
        throw Refusal(
            EROFS, "The driver wrote to {:#x} of a device that it opened only to read; report this.", offset);
    }
}

}  // namespace perfcore::bus
