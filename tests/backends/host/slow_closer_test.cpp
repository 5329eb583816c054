#include "backends/host/slow_closer.hpp"

#include <poll.h>

#include "tests/support/catch.hpp"

namespace perfcore::testing {
namespace {

/// The reading end shows when the writing end has been closed.
struct WatchedPipe {
    WatchedPipe() {
        int ends[2]{};
        REQUIRE(::pipe(ends) == 0);
        watch = FileDescriptor(ends[0]);
        end = FileDescriptor(ends[1]);
    }
    bool closes_within(int milliseconds) const {
        pollfd hangup{watch.get(), POLLIN, 0};
        return ::poll(&hangup, 1, milliseconds) == 1;
    }
    FileDescriptor watch;
    FileDescriptor end;
};

}  // namespace

TEST_CASE("The slow closer holds one descriptor for each key, and leaks none") {
    WatchedPipe replaced;
    WatchedPipe lingering;
    WatchedPipe at_exit;
    {
        host::SlowCloser closer;
        closer.close_later(7, std::move(replaced.end));
        closer.close_later(7, std::move(lingering.end));
        CHECK(replaced.closes_within(0));
        CHECK(lingering.closes_within(60'000));
        closer.close_later(8, std::move(at_exit.end));
    }
    CHECK(at_exit.closes_within(0));
}

}  // namespace perfcore::testing
