#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "client/cli/export/page.hpp"

namespace prometheus {
class Exposer;
}

namespace perfcore::cli::exporter {

/// Serves the last published page at /metrics, from threads of its own. A scrape never reaches the daemon.
class Server {
public:
    /// Takes IPV4:PORT or [IPV6]:PORT, and refuses one that it cannot listen on.
    explicit Server(const std::string& listen);
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server();

    const std::string& url() const { return url_; }
    void publish(const Page& page);

private:
    class Board;

    std::shared_ptr<Board> board_;
    std::unique_ptr<prometheus::Exposer> exposer_;
    std::string url_;
};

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
