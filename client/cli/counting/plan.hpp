#pragma once

// Decides which events to open for a selection, and what to do when one is refused. It talks to no daemon.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "client/cli/counting/selection.hpp"

namespace perfcore::cli {

/// What is counted: tasks if there are any, or else CPUs.
struct Target {
    std::vector<int> tasks;
    bool inherit = false;
    bool from_exec = false;                   ///< counting starts when the one task calls exec
    bool threads_may_end = false;             ///< the tasks are threads that were listed a moment ago
    std::vector<int> cpus;                    ///< ascending; none means all
    bool cpus_may_fall_back = false;          ///< to user mode, as tasks always may
    std::map<int, std::string> comms;         ///< the tasks' names, for rows by thread
    std::map<int, proto::CpuPlace> topology;  ///< by CPU, for rows by core, die or node
};

/// One event to open, whose count is added to a row.
struct Part {
    std::size_t selected = 0;
    proto::OpenRequest request;
    double scale = 1;
    std::size_t match = 0;  ///< an index into the selected event's matches
    std::string pmu;
    bool may_fall_back = false;  ///< to user mode, if kernel mode is refused

    enum class Role {
        counted,
        leader,       ///< It has no row, and its group needs it.
        trial,        ///< It is open only to learn whether it fits in its metric's group.
        placeholder,  ///< It is part of such a trial, and its refusal means nothing.
    } role = Role::counted;
};

struct OpenPart {
    Part part;
    client::Event event;
};

struct Plan {
    std::vector<std::vector<Part>> groups;  ///< each with its leader first
    std::vector<std::string> notes;         ///< where it departs from what was typed
};

/// Where the target wants one match counted: on CPUs, with their sockets, or for tasks in one place with
/// neither. An uncore PMU lists one CPU for each of its blocks, so none is counted twice.
std::vector<Place> places_of(const proto::Match& match, const Target& target);

/// Whether there are uncore events and no others, which implies -a.
bool only_uncore(std::span<const Selected> selection);

/// Also gives up the events that the target cannot reach, and deals with groups that have lost a member: a
/// weak one falls apart, the rest of a strong one is not counted, and one with no leader is refused.
Plan make_plan(std::vector<Selected>& selection, const Target& target);

/// Changes the selection as perf does after this refusal of `part`, so that the next plan gets further.
/// A metric's term that does not fit moves on to another group.
/// Throws the refusal if it is fatal.
void absorb_refusal(std::vector<Selected>& selection, const Part& part, const client::Error& refusal);

}  // namespace perfcore::cli
