#pragma once

// Between the terms of perf_event_open(2) and those of the daemon's protocol.

#include <cstdint>
#include <span>
#include <vector>

#include "client/preload/wire.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::cli::exec {

using ResultWords = std::vector<std::uint64_t>;

perf_event_attr attr_of(const preload::Open& open);

/// The daemon's request for an open on `pmu`, less its CPU and its leader. Refuses what we cannot serve.
/// `caller` is the opener's pid in our namespace.
proto::OpenRequest request_for(const preload::Open& open, const proto::Pmu& pmu, int caller);

/// What a read tells of one event.
struct Shown {
    std::uint64_t id = 0;
    std::uint64_t value = 0;
    proto::Nanoseconds enabled{};
    proto::Nanoseconds running{};
};

/// The result of read(2): of one event, or with PERF_FORMAT_GROUP of a group, leader first.
ResultWords lay_out(std::uint64_t read_format, std::span<const Shown> events);

}  // namespace perfcore::cli::exec
