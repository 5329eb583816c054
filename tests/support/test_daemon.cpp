#include "tests/support/test_daemon.hpp"

#include <csignal>
#include <sstream>
#include <stdexcept>
#include <thread>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

namespace perfcore::testing {
namespace {

constexpr std::chrono::seconds patience{60};

std::string contents_of(const std::filesystem::path& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

int spawn_perfcored(std::vector<std::string> arguments, const std::filesystem::path& log) {
    arguments.insert(arguments.begin(), PERFCORE_BIN_DIR "/perfcored");
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);

    const FileDescriptor output(::open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    const int pid = ::fork();
    if (pid != 0) return pid;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(output.get(), STDOUT_FILENO);
    ::dup2(output.get(), STDERR_FILENO);
    ::execv(argv[0], argv.data());
    ::_exit(127);
}

std::optional<int> exit_status_of(int pid) {
    int status = 0;
    if (::waitpid(pid, &status, WNOHANG) != pid) return std::nullopt;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int await_exit(int pid) {
    std::optional<int> status;
    wait_until([&] { return (status = exit_status_of(pid)).has_value(); }, "perfcored to exit");
    return *status;
}

}  // namespace

void wait_until(const std::function<bool()>& done, const std::string& what) {
    const auto give_up = std::chrono::steady_clock::now() + patience;
    while (!done()) {
        if (std::chrono::steady_clock::now() > give_up)
            throw std::runtime_error("gave up waiting for " + what);
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
}

Finished run_perfcored(const std::vector<std::string>& arguments) {
    const Scratch folder;
    const int status = await_exit(spawn_perfcored(arguments, folder.root() / "log"));
    return {status, contents_of(folder.root() / "log")};
}

TestDaemon::TestDaemon(const DaemonSetup& setup)
    : arguments_{"--socket", socket(), "--config", folder_.write("perfcored.toml", setup.config)} {
    if (!setup.machine.empty()) {
        arguments_.insert(arguments_.end(),
                          {"--emulate", setup.machine, "--clock", setup.manual_clock ? "manual" : "real"});
    }
    start();
}

void TestDaemon::start() {
    const std::size_t seen = log().size();
    pid_ = spawn_perfcored(arguments_, folder_.root() / "log");
    wait_until(
        [&] {
            if (exit_status_of(pid_)) throw std::runtime_error("perfcored did not start: " + log());
            return log().find("Serving", seen) != std::string::npos;
        },
        "perfcored to start");
}

TestDaemon::~TestDaemon() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGKILL);
    int status = 0;
    ::waitpid(pid_, &status, 0);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        std::fputs(log().c_str(), stderr);  // it had crashed
}

std::string TestDaemon::log() const { return contents_of(folder_.root() / "log"); }

bool TestDaemon::reload(const std::optional<std::string>& config) {
    if (config) folder_.write("perfcored.toml", *config);
    const std::size_t seen = log().size();
    ::kill(pid_, SIGHUP);
    wait_until([&] { return log().find("Reload", seen) != std::string::npos; }, "the reload");
    return log().find("Reloaded", seen) != std::string::npos;
}

int TestDaemon::stop(int signal) {
    ::kill(pid_, signal);
    const int status = await_exit(pid_);
    pid_ = 0;
    return status;
}

Wire::Wire(const std::filesystem::path& socket) : socket_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const timeval timeout{.tv_sec = patience.count()};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
        ::setsockopt(socket_.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
    sockaddr_un address{.sun_family = AF_UNIX};
    socket.native().copy(address.sun_path, sizeof address.sun_path - 1);
    if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
        throw std::system_error(errno, std::generic_category(), "connect");
    }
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

void Wire::set_rate(const std::string& event, double per_second) {
    call("emulator.set_rate", {{"event", event}, {"per_second", per_second}});
}

std::uint64_t Wire::truth(const std::string& event, std::optional<int> cpu) {
    return call("emulator.truth", {{"event", event}, {"cpu", cpu ? Json(*cpu) : Json()}})["count"];
}

}  // namespace perfcore::testing
