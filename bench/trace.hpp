#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace perfcore::bench {

/// How often each event happened in each interval.
struct Trace {
    std::string name;
    std::vector<std::vector<double>> intervals;

    std::size_t events() const { return intervals.front().size(); }
};

/// Reads the output of `perf stat -I N -x,`, which may be compressed with xz.
Trace read_trace(const std::filesystem::path& path);

}  // namespace perfcore::bench
