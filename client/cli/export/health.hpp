#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/export/page.hpp"
#include "perfcore/messages.hpp"

namespace perfcore::cli::exporter {

/// The state of the daemon, with totals that go on through its restarts.
class Health {
public:
    void connected(proto::Hello hello, const std::vector<proto::Pmu>& pmus);
    void disconnected() { up_ = false; }
    void update(proto::Status status);

    const std::vector<proto::PmuStatus>& status() const { return status_.pmus; }
    void write(Page& page) const;

private:
    struct Known {
        std::string driver;
        std::optional<int> socket;
        proto::PmuStats last;    ///< as this instance of the daemon last gave them
        proto::PmuStats totals;  ///< over all instances
    };

    void write(Page& page, const proto::PmuStatus& pmu) const;

    bool up_ = false;
    proto::Hello hello_;
    std::uint64_t restarts_ = 0;
    std::map<std::string, Known> known_;
    proto::Status status_;
};

}  // namespace perfcore::cli::exporter
