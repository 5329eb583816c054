// The functions of perfcore.h. No exception may leave one.

#include <algorithm>
#include <cstring>

#include <unistd.h>

#include <fmt/format.h>

#include "perfcore/perfcore.h"
#include "perfcore/region.hpp"

// NOLINTBEGIN(readability-identifier-naming): the header names them
struct perfcore_client : perfcore::client::Client {};
struct perfcore_event : perfcore::client::Event {
    const perfcore_client* client;
};
struct perfcore_region {
    perfcore::client::RegionCounter counter;
    std::vector<perfcore::client::RegionCount> counts{counter.size()};
};
// NOLINTEND(readability-identifier-naming)

namespace perfcore::client {
namespace {

thread_local std::string last_error;

/// What `work` returns, with 0 for nothing. If it throws, this is -1 or null.
template <typename Work>
auto as_c_result(const Work& work) noexcept {
    using Returned = std::invoke_result_t<Work>;
    using Result = std::conditional_t<std::is_void_v<Returned>, int, Returned>;
    int code = ENOMEM;
    try {
        if constexpr (std::is_void_v<Returned>) {
            return work(), 0;
        } else {
            return work();
        }
    } catch (const Error& error) {
        last_error = error.what();
        code = error.code();
    } catch (const std::exception&) {
        last_error = "Out of memory.";
    }
    errno = code;
    if constexpr (std::is_pointer_v<Result>) {
        return Result{};
    } else {
        return -1;
    }
}

template <typename T>
T& given(T* pointer, const char* name) {
    if (pointer == nullptr) throw Error(EINVAL, fmt::format("The argument '{}' is NULL.", name));
    return *pointer;
}

proto::OpenRequest request_of(const char* event, int pid, int cpu, unsigned flags) {
    if (flags >= PERFCORE_ENABLE_ON_EXEC * 2)
        throw Error(EINVAL, fmt::format("The flags {:#x} are not all known to this library.", flags));
    return {.event = &given(event, "event"),
            .cpu = cpu == -1 ? std::nullopt : std::optional(cpu),
            .pid = pid == 0 ? ::gettid() : pid,
            .disabled = (flags & PERFCORE_DISABLED) != 0,
            .pinned = (flags & PERFCORE_PINNED) != 0,
            .exclusive = (flags & PERFCORE_EXCLUSIVE) != 0,
            .inherit = (flags & PERFCORE_INHERIT) != 0,
            .enable_on_exec = (flags & PERFCORE_ENABLE_ON_EXEC) != 0};
}

perfcore_count c_count(const auto& count, std::optional<std::uint64_t> margin) {
    return {.value = count.value,
            .time_enabled_ns = static_cast<std::uint64_t>(count.time_enabled.count()),
            .time_running_ns = static_cast<std::uint64_t>(count.time_running.count()),
            .scaled = count.scaled.value_or(0),
            .margin = margin.value_or(0),
            .flags = (count.scaled ? 0U : unsigned{PERFCORE_NOT_COUNTED}) |
                     (margin ? 0U : unsigned{PERFCORE_NO_MARGIN})};
}

}  // namespace

extern "C" {

const char* perfcore_error() { return last_error.c_str(); }

perfcore_client* perfcore_connect(const char* socket_path) {
    return as_c_result(
        [&] { return new perfcore_client{Client(socket_path != nullptr ? socket_path : default_socket())}; });
}

void perfcore_disconnect(perfcore_client* client) { delete client; }

perfcore_region* perfcore_region_open(perfcore_client* client, const char* const* events) {
    return as_c_result([&] {
        std::vector<std::string> names;
        for (const auto* name = &given(events, "events"); *name != nullptr; ++name) names.emplace_back(*name);
        return new perfcore_region{client != nullptr ? RegionCounter(*client, names) : RegionCounter(names)};
    });
}

int perfcore_region_start(perfcore_region* region) {
    return as_c_result([&] { given(region, "region").counter.start(); });
}

int perfcore_region_stop(perfcore_region* region) {
    return as_c_result([&] { given(region, "region").counter.stop(); });
}

int perfcore_region_reset(perfcore_region* region) {
    return as_c_result([&] { given(region, "region").counter.reset(); });
}

int perfcore_region_read(perfcore_region* region, perfcore_count* counts, size_t size) {
    return as_c_result([&] {
        auto& [counter, read] = given(region, "region");
        if (size != read.size())
            throw Error(EINVAL,
                        fmt::format("The region counter has {} events, and size is {}.", read.size(), size));
        counter.read(read);
        std::ranges::transform(read, &given(counts, "counts"), [](const RegionCount& count) {
            const bool is_exact = count.scaled && count.time_running >= count.time_enabled;
            return c_count(count, is_exact ? std::optional<std::uint64_t>(0) : std::nullopt);
        });
    });
}

void perfcore_region_close(perfcore_region* region) { delete region; }

perfcore_event* perfcore_open(perfcore_client* client, const char* event, int pid, int cpu,
                              const perfcore_event* leader, unsigned flags) {
    return as_c_result([&] {
        proto::OpenRequest request = request_of(event, pid, cpu, flags);
        if (leader != nullptr && leader->client != client)
            throw Error(EBADF, "The leader belongs to another client. Use the one that opened it.");
        if (leader != nullptr) request.leader = leader->handle();
        return new perfcore_event{given(client, "client").open(request), client};
    });
}

int perfcore_enable(perfcore_event* event) {
    return as_c_result([&] { given(event, "event").enable(); });
}

int perfcore_disable(perfcore_event* event) {
    return as_c_result([&] { given(event, "event").disable(); });
}

int perfcore_reset(perfcore_event* event) {
    return as_c_result([&] { given(event, "event").reset(); });
}

int perfcore_read(perfcore_event* event, perfcore_count* count) {
    return as_c_result([&] {
        const proto::Count read = given(event, "event").read();
        given(count, "count") = c_count(read, read.margin);
        if (read.state == proto::State::error) count->flags |= PERFCORE_IN_ERROR;
        for (const auto& [name, flag] :
             {std::pair{"stale", PERFCORE_STALE}, {"late_poll", PERFCORE_LATE_POLL}, {"gap", PERFCORE_GAP}}) {
            if (std::ranges::count(read.flags, name) > 0) count->flags |= static_cast<unsigned>(flag);
        }
        last_error = read.reason;
    });
}

void perfcore_close(perfcore_event* event) { delete event; }

int perfcore_open_direct(perfcore_client* client, const char* event, int pid, int cpu, int leader_fd,
                         unsigned flags, uint64_t read_format) {
    return as_c_result([&] {
        return given(client, "client")
            .open_direct(request_of(event, pid, cpu, flags), {.read_format = read_format_names(read_format)},
                         leader_fd);
    });
}

char* perfcore_call(perfcore_client* client, const char* method, const char* parameters) {
    return as_c_result([&] {
        const std::string result =
            given(client, "client").call(&given(method, "method"), parameters != nullptr ? parameters : "{}");
        if (char* const copy = ::strdup(result.c_str())) return copy;
        throw std::bad_alloc();
    });
}

}  // extern "C"

}  // namespace perfcore::client
