#pragma once

#include <string>

#include "base/file_descriptor.hpp"
#include "client/cli/counting/counters.hpp"

namespace perfcore::cli {

/// perf's --control: lines such as "enable" and "disable cs", each answered with "ack" once it has been done.
class Control {
public:
    /// From "fd:N[,ACK]" or "fifo:FILE[,ACK]". Throws UsageError.
    explicit Control(const std::string& channels);

    /// -1 once every writer has gone.
    int fd() const { return commands_.get(); }
    /// Carries out the commands that have come. With `report` it says on stderr what perf does.
    void serve(Counters& counters, bool report);

private:
    void obey(std::string_view line, Counters& counters, bool report) const;

    FileDescriptor commands_;
    FileDescriptor answers_;
    std::string unfinished_;
};

}  // namespace perfcore::cli
