#include "client/cli/export/server.hpp"

#include <cstdint>
#include <mutex>

#include <arpa/inet.h>
#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>
#include <sys/socket.h>

#include "base/file_descriptor.hpp"
#include "base/text.hpp"
#include "client/cli/common/arguments.hpp"

namespace perfcore::cli::exporter {
namespace {

// The web server has a wider syntax of its own, in which a bare port means every interface.
sockaddr_in parse_address(const std::string& text) {
    const auto colon = text.rfind(':');
    const auto port = colon == std::string::npos ? std::nullopt : whole_number(text.substr(colon + 1));
    sockaddr_in address{.sin_family = AF_INET,
                        .sin_port = htons(static_cast<std::uint16_t>(port.value_or(0)))};
    if (port == ntohs(address.sin_port) &&
        inet_pton(AF_INET, text.substr(0, colon).c_str(), &address.sin_addr) == 1)
        return address;
    throw UsageError("{} is not an IPv4 address and a port. Write it as in --listen 127.0.0.1:17373.",
                     quote(text));
}

// The web server does not say why it could not start, so the kernel is asked again.
[[noreturn]] void refuse_address(const std::string& text, const sockaddr_in& address) {
    const FileDescriptor trial(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const bool bound =
        trial && bind(trial.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    const int code = bound ? EAGAIN : errno;
    throw Refusal(code, "Cannot listen on {}: {}. Choose another address or port with --listen.", text,
                  errno_text(code));
}

prometheus::MetricFamily converted(const std::string& name, const Page::Family& family) {
    const bool counter = family.type == Page::Type::counter;
    prometheus::MetricFamily result{
        name, family.help, counter ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge};
    for (const auto& [labels, value] : family.samples) {
        prometheus::ClientMetric& sample = result.metric.emplace_back();
        for (const auto& [label, text] : labels) {
            if (!text.empty()) sample.label.push_back({label, text});
        }
        (counter ? sample.counter.value : sample.gauge.value) = value;
    }
    return result;
}

}  // namespace

class Server::Board : public prometheus::Collectable {
public:
    std::vector<prometheus::MetricFamily> Collect() const override {
        const std::scoped_lock lock(mutex_);
        return families_;
    }

    void post(std::vector<prometheus::MetricFamily> families) {
        const std::scoped_lock lock(mutex_);
        families_ = std::move(families);
    }

private:
    mutable std::mutex mutex_;
    std::vector<prometheus::MetricFamily> families_;
};

Server::Server(const std::string& listen) : board_(std::make_shared<Board>()) {
    const sockaddr_in address = parse_address(listen);
    try {
        // A connection that sends nothing holds a thread until it times out.
        exposer_ = std::make_unique<prometheus::Exposer>(std::vector<std::string>{
            "listening_ports", listen, "num_threads", "8", "request_timeout_ms", "5000"});
    } catch (const std::runtime_error&) {
        refuse_address(listen, address);
    }
    exposer_->RegisterCollectable(board_);
    url_ = fmt::format("http://{}:{}/metrics", listen.substr(0, listen.find(':')),
                       exposer_->GetListeningPorts().at(0));
}

Server::~Server() = default;

void Server::publish(const Page& page) {
    std::vector<prometheus::MetricFamily> families;
    for (const auto& [name, family] : page.families) families.push_back(converted(name, family));
    board_->post(std::move(families));
}

}  // namespace perfcore::cli::exporter
