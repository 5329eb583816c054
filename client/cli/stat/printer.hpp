#pragma once

#include <cstdio>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "client/cli/stat/options.hpp"
#include "client/cli/stat/report.hpp"

namespace perfcore::cli {

/// Sends tables to stderr or the file of -o. Notes follow human output; with -x and -j they go to stderr as
/// comments, so that a file holds only what perf's would.
class Printer {
public:
    /// Opens the output. The options must outlive it.
    explicit Printer(const StatOptions& options);

    /// They are printed with the first table's.
    void add_notes(const std::vector<std::string>& notes) { standing_notes_ = notes; }
    void print_interval(Table table);
    void print_total(Table table, const std::string& subject, const std::optional<CpuTimes>& times);

private:
    void arrange(Table& table) const;
    std::string body_of(const Table& table) const;
    void write(const std::string& text);
    void write_new_notes(const Table& table, std::string_view human_prefix);

    const StatOptions& options_;
    Layout layout_;
    std::vector<std::string> standing_notes_;
    std::set<std::string> noted_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
    std::size_t intervals_ = 0;
};

}  // namespace perfcore::cli
