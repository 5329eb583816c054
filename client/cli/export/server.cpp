#include "client/cli/export/server.hpp"

#include <cstdint>
#include <mutex>

#include <arpa/inet.h>
#include <netdb.h>
#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file_descriptor.hpp"
#include "base/number.hpp"
#include "base/text.hpp"
#include "client/cli/common/command.hpp"

namespace perfcore::cli::exporter {
namespace {

using Address = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

// The web server has a wider syntax of its own, in which a bare port means every interface.
Address parse_address(const std::string& text) {
    const auto colon = text.rfind(':');
    const auto port =
        colon == std::string::npos ? std::nullopt : number_in<std::uint16_t>(text.substr(colon + 1));
    std::string host = text.substr(0, colon);
    const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
    if (is_ipv6) host = host.substr(1, host.size() - 2);

    const addrinfo hints{
        .ai_flags = AI_NUMERICHOST, .ai_family = is_ipv6 ? AF_INET6 : AF_INET, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (in6_addr bytes{}; port && inet_pton(hints.ai_family, host.c_str(), &bytes) == 1 &&
                          getaddrinfo(host.c_str(), std::to_string(*port).c_str(), &hints, &found) == 0)
        return {found, freeaddrinfo};
    throw UsageError(
        "{} is not an IP address and a port. Write it as in --listen 127.0.0.1:17373 or '[::1]:17373'.",
        quote(text));
}

// The web server does not say why it could not start, so the kernel is asked again.
[[noreturn]] void refuse_address(const std::string& text, const Address& address) {
    const FileDescriptor trial(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const bool bound = trial && bind(trial.get(), address->ai_addr, address->ai_addrlen) == 0;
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

std::vector<prometheus::MetricFamily> converted(const Page& page) {
    std::vector<prometheus::MetricFamily> families;
    for (const auto& [name, family] : page.families) families.push_back(converted(name, family));
    return families;
}

[[noreturn]] void refuse_file(const std::filesystem::path& path, int code) {
    throw Refusal(code, "Cannot write {}: {}.", quote(path.native()), errno_text(code));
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
    const Address address = parse_address(listen);
    try {
        // A connection that sends nothing holds a thread until it times out.
        exposer_ = std::make_unique<prometheus::Exposer>(std::vector<std::string>{
            "listening_ports", listen, "num_threads", "8", "request_timeout_ms", "5000"});
    } catch (const std::runtime_error&) {
        refuse_address(listen, address);
    }
    exposer_->RegisterCollectable(board_);
    url_ = fmt::format("http://{}:{}/metrics", listen.substr(0, listen.rfind(':')),
                       exposer_->GetListeningPorts().at(0));
}

Server::~Server() = default;

void Server::publish(const Page& page) { board_->post(converted(page)); }

TextFile::TextFile(std::filesystem::path path) : path_(std::move(path)) {
    if (access(std::filesystem::absolute(path_).parent_path().c_str(), W_OK) != 0) refuse_file(path_, errno);
    // To rename over /dev/stdout, say, would replace it for everyone.
    if (const auto status = symlink_status(path_); exists(status) && !is_regular_file(status))
        throw UsageError("{} is no plain file, and --textfile would replace it.", quote(path_.native()));
}

// The collector reads only names that end in .prom.
void TextFile::replace(const Page& page) const {
    const std::string text = prometheus::TextSerializer().Serialize(converted(page));
    std::string draft = path_.native() + ".XXXXXX";
    const FileDescriptor file(mkstemp(draft.data()));
    if (!file) refuse_file(path_, errno);
    errno = ENOSPC;  // A short write sets none.
    if (write(file.get(), text.data(), text.size()) == std::ssize(text) && fchmod(file.get(), 0644) == 0 &&
        rename(draft.c_str(), path_.c_str()) == 0)
        return;
    const int code = errno;
    unlink(draft.c_str());
    refuse_file(path_, code);
}

}  // namespace perfcore::cli::exporter
