#pragma once

#include <memory>
#include <string>

namespace perfcore::cli::exporter {

/// Serves the last published page at /metrics, from a thread of its own. A scrape never reaches the daemon.
class Server {
public:
    /// Takes IPV4:PORT or [IPV6]:PORT, and refuses one that it cannot listen on.
    explicit Server(const std::string& listen);
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server();

    const std::string& url() const { return url_; }
    void publish(std::string page);

private:
    class Listener;

    std::unique_ptr<Listener> listener_;
    std::string url_;
};

}  // namespace perfcore::cli::exporter
