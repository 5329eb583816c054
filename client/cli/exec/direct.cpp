// Programs probe for what they may count, and act on the errno: after EACCES, perf tries user mode alone. So
// the kernel's errno stands, unless the daemon's is one that the kernel could have given root.

#include "client/cli/exec/direct.hpp"

#include "base/error.hpp"
#include "base/text_file.hpp"
#include "client/cli/exec/translation.hpp"

namespace perfcore::cli::exec {

DirectResult open_direct(client::Client& daemon, const Offer& offer, Notes& notes, const preload::Open& open,
                         int caller, const FileDescriptor& leader) {
    const perf_event_attr attr = attr_of(open);
    const bool may_fall_back = open.kernels_errno == EACCES && !attr.exclude_kernel;
    const auto explain = [&](const char* why) {
        const bool kernel_allows_some =
            open.kernels_errno == EACCES && read_number<int>(preload::paranoia_file) <= 2;
        kernel_allows_some ? notes.hold(why) : notes.say("{}", why);
    };

    const std::uint32_t type = preload::pmu_type_of(attr);
    const OfferedPmu* const offered = find_pmu(offer, type, open.cpu);
    if (offered == nullptr && (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_RAW))
        return {may_fall_back ? open.kernels_errno : ENOENT};
    if (open.group_fd != -1 && !leader) return {ENFILE};
    try {
        if (offered == nullptr)
            throw Refusal(ENOENT, "The daemon has no PMU of type {}, and never opens breakpoints or probes.",
                          type);
        proto::OpenRequest request = request_for(open, offered->pmu, caller);
        request.cpu = open.cpu;
        const proto::DirectOptions options{.read_format = client::read_format_names(attr.read_format)};
        return {.descriptor = FileDescriptor(daemon.open_direct(request, options, leader.get()))};
    } catch (const Refusal& refusal) {
        explain(refusal.what());
        return {open.kernels_errno};
    } catch (const client::Error& refusal) {
        const int code = refusal.code();
        if (code == EINVAL || code == ENOENT)
            return {code};  // perf probes with these, and reports them itself.
        explain(refusal.what());
        const bool is_daemons_own = code == ENOSYS || code == ECONNRESET || (code == EMFILE && may_fall_back);
        return {is_daemons_own ? open.kernels_errno : code};
    }
}

}  // namespace perfcore::cli::exec
