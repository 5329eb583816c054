#pragma once

#include <filesystem>

#include "client/cli/export/page.hpp"

namespace perfcore::cli::exporter {

/// A file for node_exporter's textfile collector, which must never see half of one.
class TextFile {
public:
    /// Refuses at once if it could not be written.
    explicit TextFile(std::filesystem::path path);

    void replace(const Page& page) const;

private:
    std::filesystem::path path_;
};

}  // namespace perfcore::cli::exporter
