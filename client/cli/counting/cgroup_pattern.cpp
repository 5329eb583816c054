#include "client/cli/counting/cgroup_pattern.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/cgroup.hpp"
#include "base/text.hpp"
#include "client/cli/common/command.hpp"

namespace perfcore::cli {
namespace {

std::shared_ptr<regex_t> compiled(const std::string& expression) {
    regex_t regex{};
    if (const int error = regcomp(&regex, expression.c_str(), REG_NOSUB); error != 0) {
        std::array<char, 128> why{};
        regerror(error, &regex, why.data(), why.size());
        throw UsageError("{} is not a regular expression ({}). Write it as in '^system.slice/.*'.",
                         quote(expression), why.data());
    }
    return {new regex_t(regex), [](regex_t* unused) {
                regfree(unused);
                delete unused;
            }};
}

}  // namespace

CgroupPattern::CgroupPattern(const std::string& list) {
    const bool has_expressions = list.find_first_of("{}[]()|*+?^$") != std::string::npos;
    for (const std::string_view item : split_at(',', list)) {
        if (has_expressions) {
            if (!item.empty()) expressions_.push_back(compiled(std::string(item)));
        } else if (item.empty()) {
            if (!list.empty()) names_.emplace_back("/");  // perf takes it for the root too.
        } else {
            blaming_usage([&] { return CgroupPath(item); });
            names_.emplace_back(item);
        }
    }
    if (names_.empty() && expressions_.empty())
        throw UsageError("--for-each-cgroup needs a name or a pattern.");
}

std::vector<proto::Cgroup> CgroupPattern::select(const std::vector<proto::Cgroup>& all) const {
    std::vector<proto::Cgroup> selected;
    std::set<std::uint64_t> ids;
    const auto add = [&](const auto& matches) {
        std::ranges::copy_if(all, std::back_inserter(selected), [&](const proto::Cgroup& each) {
            return matches(each) && ids.insert(each.id).second;
        });
    };
    for (const std::string& name : names_)
        add([path = CgroupPath(name)](const proto::Cgroup& each) { return each.path == path.text(); });
    for (const auto& regex : expressions_)
        add([&](const proto::Cgroup& each) {
            return regexec(regex.get(), name_of(each).c_str(), 0, nullptr, 0) == 0;
        });
    return selected;
}

std::string name_of(const proto::Cgroup& cgroup) {
    return cgroup.path.substr(cgroup.path.size() > 1 ? 1 : 0);
}

void append_in_cgroup(std::vector<Selected>& selection, std::vector<Selected> events,
                      const std::string& cgroup, bool may_go) {
    for (Selected& event : events) {
        event.row.cgroup = cgroup;
        event.cgroup_may_go = may_go;
    }
    append_selection(selection, std::move(events));
}

}  // namespace perfcore::cli
