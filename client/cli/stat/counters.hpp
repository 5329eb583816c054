#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/cli/stat/plan.hpp"

namespace perfcore::cli {

/// The open events behind the rows of one `perfcore stat`.
class Counters {
public:
    /// Opens all that can be opened, disabled. Throws if a refusal is fatal.
    Counters(client::Client client, std::vector<Selected> selection, const Target& target);

    client::Client& client() { return client_; }
    /// The groups' leaders, through which all events are enabled and read.
    client::Events leaders() const;
    const std::vector<std::string>& notes() const { return notes_; }

    /// The rows for one reading of all groups, which covers `elapsed`. A count's `interval` is used if it has
    /// one.
    std::vector<Row> rows(const std::vector<proto::Count>& counts, Duration elapsed) const;

private:
    struct OpenPart {
        Part part;
        client::Event event;
    };

    bool try_to_open(const Plan& plan, const Target& target);

    std::vector<Selected> selection_;
    std::vector<std::string> notes_;
    std::vector<OpenPart> parts_;
    client::Client client_;  ///< last, so that hanging up closes all events at once
};

}  // namespace perfcore::cli
