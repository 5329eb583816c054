#pragma once

#include <cstdint>
#include <list>
#include <optional>

#include "base/file_descriptor.hpp"
#include "base/units.hpp"
#include "client/cli/exec/offer.hpp"
#include "client/cli/exec/translation.hpp"
#include "perfcore/client.hpp"

namespace perfcore::cli::exec {

/// The events that the command and its descendants have open. It plays the kernel's part in their calls.
class EventTable {
public:
    struct Result {
        int error = 0;  ///< an errno, or preload::not_an_event
        ResultWords words;
        FileDescriptor descriptor;
    };

    /// `signals` is readable when a wait for the write limit should end.
    EventTable(client::Client daemon, Offer offer, Notes& notes, int signals);

    /// `passed` is our end of the pipe that an open is to make an event of, or the leader of a direct one.
    Result serve(const preload::Request& request, int caller, FileDescriptor passed);

    /// Readable while an event's last descriptor is closed and the event is not yet released.
    int fd() const { return hang_ups_.get(); }
    void release_closed();

private:
    struct Entry {
        FileDescriptor pipe;
        preload::PipeId pipe_id;
        int opener = 0;
        int asked_cpu = 0;
        std::uint64_t read_format = 0;
        proto::OpenRequest request;
        std::uint64_t id = 0;
        std::uint64_t group = 0;  ///< its leader's id
        /// None for an uncore event that its opener already counts through another CPU, or on a CPU that no
        /// block serves. That never runs, so a sum over CPUs has only their own blocks, each once.
        std::optional<client::Event> event;
        proto::Nanoseconds waited{};  ///< enabled and not running, as of its last fresh reading
        Duration overstay{};   ///< how long it stayed enabled after the command began to disable events
        bool has_run = false;  ///< as far as the command has been told
    };

    const OfferedPmu& pmu_of(const perf_event_attr& attr, int cpu) const;
    std::optional<int> daemon_cpu(const OfferedPmu& offered, int asked, const std::string& event);
    void warn_if_borrowed(const OfferedPmu& offered, int asked);
    void await_start_at_exec(const Entry& leader, const std::string& pmu);
    bool repeats_another(const Entry& entry) const;

    Result open(const preload::Open& open, const Entry* leader, int caller, FileDescriptor pipe);
    Result control(Entry& entry, std::uint32_t command, std::uint64_t argument);
    void disable(Entry& entry, client::Scope scope);
    Result read(const Entry& entry);
    void explain(const Entry& entry, const proto::Count& count);

    Offer offer_;
    Notes& notes_;
    int signals_;
    bool interrupted_ = false;
    FileDescriptor hang_ups_;
    Time first_disable_{};  // of the latest series
    Time last_disable_{};
    std::uint64_t last_id_ = std::uint64_t{1} << 62U;  // far from the kernel's, which count up from 1
    std::list<Entry> entries_;                         // oldest first, so a leader precedes its members
    client::Client daemon_;                            // destroyed first, which closes all events at once
};

}  // namespace perfcore::cli::exec
