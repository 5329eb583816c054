#include "tests/support/test_daemon.hpp"

#include <csignal>
#include <stdexcept>

#include <sys/socket.h>
#include <sys/un.h>

namespace perfcore::testing {

TestDaemon::TestDaemon(const DaemonSetup& setup)
    : command_{built("perfcored"), "--socket", socket(), "--config",
               folder_.write("perfcored.toml", setup.config)} {
    command_ = setup.launcher + command_;
    if (!setup.machine.empty()) {
        const bool is_text = setup.machine.find('\n') != std::string::npos;
        const std::string machine =
            is_text ? folder_.write("machine.toml", setup.machine).string() : setup.machine;
        command_ = command_ + Words{"--emulate", machine, "--clock", setup.manual_clock ? "manual" : "real"};
    }
    start();
}

void TestDaemon::start() {
    process_.reset();
    process_ = std::make_unique<Process>(command_);
    process_->await("Serving");
}

void TestDaemon::take_over(const std::optional<std::string>& config) {
    if (config) folder_.write("perfcored.toml", *config);
    auto next = std::make_unique<Process>(successor());
    next->await("Serving");
    if (const Finished old = std::exchange(process_, std::move(next))->finish(); old.status != 0)
        throw std::runtime_error(fmt::format("the old daemon ended with {}: {}", old.status, old.err));
}

// If it has crashed, its last words explain the test's failure.
TestDaemon::~TestDaemon() {
    if (!stopped_ && process_->has_ended()) std::fputs(log().c_str(), stderr);
}

bool TestDaemon::reload(const std::optional<std::string>& config) {
    if (config) folder_.write("perfcored.toml", *config);
    const std::size_t seen = log().size();
    ::kill(process_->pid(), SIGHUP);
    wait_until([&] { return log().find("Reload", seen) != std::string::npos; }, "the reload");
    return log().find("Reloaded", seen) != std::string::npos;
}

int TestDaemon::stop(int signal) {
    stopped_ = true;
    return process_->stop(signal).status;
}

void connect_socket(const FileDescriptor& socket, const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
        throw std::system_error(errno, std::generic_category(), "connect");
}

Wire::Wire(FileDescriptor socket) : socket_(std::move(socket)) {
    const timeval timeout{.tv_sec = patience.count()};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
        ::setsockopt(socket_.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
}

Wire::Wire(const std::filesystem::path& socket)
    : Wire(FileDescriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0))) {
    connect_socket(socket_, socket);
}

void Wire::send(std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (sent < 0) throw std::system_error(errno, std::generic_category(), "send");
        bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
}

void Wire::stop_sending() { ::shutdown(socket_.get(), SHUT_WR); }

Json Wire::receive() {
    std::size_t end = buffer_.find('\n');
    while (end == std::string::npos) {
        char chunk[65536];
        const ssize_t size = ::recv(socket_.get(), chunk, sizeof chunk, 0);
        if (size < 0) throw std::system_error(errno, std::generic_category(), "recv");
        if (size == 0) return nullptr;
        buffer_.append(chunk, static_cast<std::size_t>(size));
        end = buffer_.find('\n', buffer_.size() - static_cast<std::size_t>(size));
    }
    Json message = Json::parse(std::string_view(buffer_).substr(0, end));
    buffer_.erase(0, end + 1);
    return message;
}

Json Wire::ask(const std::string& method, const Json& params) {
    send(fmt::format(R"({{"jsonrpc":"2.0","id":{},"method":"{}","params":{}}})"
                     "\n",
                     ++last_id_, method, params.dump()));
    for (;;) {
        Json message = receive();
        if (message.is_null()) throw std::runtime_error("the daemon hung up during " + method);
        if (!message.contains("id")) {
            notifications.push_back(std::move(message));
        } else if (message["id"] == last_id_) {
            return message;
        } else {
            throw std::runtime_error("a reply out of order: " + message.dump());
        }
    }
}

Json Wire::call(const std::string& method, const Json& params) {
    Json reply = ask(method, params);
    if (!reply.contains("result"))
        throw std::runtime_error(fmt::format("{} {}: {}", method, params.dump(), reply.dump()));
    return std::move(reply["result"]);
}

std::string Wire::outcome(const std::string& method, const Json& params) {
    const Json reply = ask(method, params);
    return reply.contains("result") ? "ok" : reply.at("error").at("data").at("errno").get<std::string>();
}

Handle Wire::open(const std::string& event, Json options) {
    options["event"] = event;
    return call("open", options)["handle"];
}

std::string Wire::open_outcome(const std::string& event, Json options) {
    options["event"] = event;
    return outcome("open", options);
}

void Wire::set_rate(const std::string& event, double per_second) {
    call("emulator.set_rate", {{"event", event}, {"per_second", per_second}});
}

std::uint64_t Wire::truth(const std::string& event, std::optional<int> cpu) {
    return call("emulator.truth", {{"event", event}, {"cpu", cpu ? Json(*cpu) : Json()}})["count"];
}

std::string verdict_of(const Json& reply) {
    if (!reply.contains("error")) return reply.contains("result") ? "ok" : reply.dump();
    const Json& error = reply["error"];
    return error["data"]["errno"].get<std::string>() + ": " + error["message"].get<std::string>();
}

std::string try_open(Wire& wire, const std::string& event, Json options) {
    options["event"] = event;
    return verdict_of(wire.ask("open", options));
}

std::string request_line(const std::string& method, const Json& params) {
    return Json{{"jsonrpc", "2.0"}, {"id", 0}, {"method", method}, {"params", params}}.dump() + '\n';
}

bool kernel_counts(const TestDaemon& daemon) {
    Wire wire = daemon.connect();
    return try_open(wire, "cpu-clock") == "ok";
}

}  // namespace perfcore::testing
