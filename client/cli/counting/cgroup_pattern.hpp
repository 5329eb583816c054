#pragma once

#include <memory>
#include <string>
#include <vector>

#include <regex.h>

#include "client/cli/counting/selection.hpp"

namespace perfcore::cli {

/// The argument of --for-each-cgroup: names with commas between them, or if any has one of {}[]()|*+?^$,
/// POSIX basic regular expressions. As in perf, those are matched anywhere in a path without its first slash.
class CgroupPattern {
public:
    /// Throws UsageError.
    explicit CgroupPattern(const std::string& list);

    /// As they were typed. There are none if it has regular expressions.
    const std::vector<std::string>& names() const { return names_; }
    /// Those that match, each once, in the order of the list.
    std::vector<proto::Cgroup> select(const std::vector<proto::Cgroup>& all) const;

private:
    std::vector<std::string> names_;
    std::vector<std::shared_ptr<regex_t>> expressions_;
};

/// A path as perf prints it: "a/b", or "/" for the root.
std::string name_of(const proto::Cgroup& cgroup);

/// Appends a copy of `events` that counts in one cgroup.
void append_in_cgroup(std::vector<Selected>& selection, std::vector<Selected> events,
                      const std::string& cgroup, bool may_go);

}  // namespace perfcore::cli
