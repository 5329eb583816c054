#pragma once

#include <set>
#include <string>
#include <vector>

#include "client/cli/counting/breakdown.hpp"
#include "client/cli/counting/coverage.hpp"

namespace perfcore::cli {

/// The open events behind the rows of one `perfcore stat`.
class Counters {
public:
    /// Opens all that can be opened, disabled. Throws if a refusal is fatal.
    Counters(client::Client client, std::vector<Selected> selection, const Target& target,
             Breakdown breakdown = {});
    Counters(const Counters&) = delete;
    Counters& operator=(const Counters&) = delete;

    client::Client& client() { return client_; }
    /// The groups' leaders, through which all events are enabled and read.
    client::Events leaders() const;
    client::Events events_labelled(std::string_view label) const;
    std::set<std::string> pmus() const;
    /// These leaders' groups had yet to start when the command did, so their rows are to say so.
    void note_late_start(const client::Events& leaders);
    const std::vector<std::string>& notes() const { return notes_; }
    const std::vector<Selected>& selection() const { return selection_; }
    const std::vector<OpenPart>& parts() const { return parts_; }

    /// The rows for one reading of all groups, which covers `elapsed`. A count's `interval` is used if it has
    /// one.
    std::vector<Row> rows(const std::vector<proto::Count>& counts, Duration elapsed) const;

private:
    bool try_to_open(const Plan& plan);
    bool lacks_its_cgroup(Selected& selected, const client::Error& refusal);

    std::vector<Selected> selection_;
    Target target_;
    std::vector<std::string> notes_;
    std::vector<OpenPart> parts_;
    std::vector<client::Event> extra_leaders_;
    std::set<proto::Handle> late_;
    Coverage coverage_;
    std::optional<RowMaker> row_maker_;
    client::Client client_;  ///< last, so that hanging up closes all events at once
};

}  // namespace perfcore::cli
