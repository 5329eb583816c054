#pragma once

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
    /// Takes an IPv4 ADDRESS:PORT, and refuses one that it cannot listen on.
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

}  // namespace perfcore::cli::exporter
