#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backends/real/range.hpp"
#include "backends/real/roots.hpp"
#include "base/units.hpp"

namespace perfcore::real {

/// Part of a file that leads to registers.
struct Extent {
    std::filesystem::path file;
    Range range;
};

/// The other processes that could write to files of /dev and /sys when this was made. Those of other users
/// are seen only with CAP_SYS_PTRACE.
class Processes {
public:
    Processes(Roots roots, std::optional<Pid> left_out);

    /// Such as "'pcm' (process 812)": one that has the extent mapped, or its file open and none of it mapped.
    std::optional<std::string> writer_of(const Extent& extent) const;

private:
    struct Use {
        Pid pid{};
        std::string file;
        std::optional<Range> mapped;
    };

    void add_mappings(Pid pid);
    void add_descriptors(Pid pid);
    void add(Use use);

    Roots roots_;
    std::vector<Use> uses_;
};

}  // namespace perfcore::real
