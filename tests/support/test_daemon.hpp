#pragma once

// The real perfcored on a socket of its own, and a client that speaks raw JSON to it. Whatever goes wrong
// throws, which fails the test with the reason; nothing waits for more than a minute.

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/file_descriptor.hpp"
#include "base/units.hpp"
#include "tests/support/process.hpp"

namespace perfcore::testing {

using Json = nlohmann::json;
using Handle = std::int64_t;
using Handles = std::vector<Handle>;

/// Connects a Unix socket, or throws.
void connect_socket(const FileDescriptor& socket, const std::string& path);

class Wire {
public:
    explicit Wire(const std::filesystem::path& socket);
    /// On a socket that is connected already.
    explicit Wire(FileDescriptor socket);

    /// The result. An error throws.
    Json call(const std::string& method, const Json& params = Json::object());
    /// The whole reply.
    Json ask(const std::string& method, const Json& params = Json::object());
    /// "ok", or the name of the errno.
    std::string outcome(const std::string& method, const Json& params = Json::object());

    Handle open(const std::string& event, Json options = Json::object());
    /// "ok", or the name of the errno.
    std::string open_outcome(const std::string& event, Json options = Json::object());
    Json read(Handle handle) { return read(Handles{handle})[0]; }
    Json read(const Handles& handles) { return call("read", {{"handles", handles}})["counts"]; }
    std::uint64_t value(Handle handle) { return read(handle).at("value"); }
    void close(Handle handle) { call("close", {{"handle", handle}}); }
    void advance(Duration by) { call("emulator.advance", {{"ns", by.count()}}); }
    void set_rate(const std::string& event, double per_second);
    std::uint64_t truth(const std::string& event, std::optional<int> cpu = std::nullopt);
    Json inspect(const std::string& pmu) { return call("emulator.inspect", {{"pmu", pmu}}); }
    void run_task(int pid, int cpu) { call("emulator.run_task", {{"pid", pid}, {"cpu", cpu}}); }
    Json stats(const std::string& pmu) { return call("stats")["pmus"][pmu]; }

    void send(std::string_view bytes);
    /// The next message of any kind, or null at the end of the stream.
    Json receive();
    void stop_sending();
    int fd() const { return socket_.get(); }

    /// Those that arrived while a reply was awaited, oldest first.
    std::deque<Json> notifications;

private:
    FileDescriptor socket_;
    std::string buffer_;
    std::int64_t last_id_ = 0;
};

struct DaemonSetup {
    std::string machine;  ///< a name, a path or lines of TOML; empty for the real one
    std::string config;
    bool manual_clock = true;  ///< of an emulated machine
    Words launcher;            ///< a command that becomes the daemon, such as prlimit
};

/// The machine `generic`, with another number of CPUs.
inline std::string generic_with_cpus(std::size_t cpus) {
    return fmt::format(
        "[emulator]\nsockets = ['0-{}']\nmodels.cpu = {{ type = 'emu_cpu', counters = 6 }}\n"
        "[[device]]\ndriver = 'emu_cpu'\nbus = {{ type = 'emulator', model = 'cpu' }}\n",
        cpus - 1);
}

class TestDaemon {
public:
    explicit TestDaemon(const DaemonSetup& setup);
    TestDaemon(const TestDaemon&) = delete;
    TestDaemon& operator=(const TestDaemon&) = delete;
    ~TestDaemon();

    Wire connect() const { return Wire(socket()); }
    std::string socket() const { return folder_.root() / "sock"; }
    /// Holds perfcored.toml, the one --config file.
    const Scratch& folder() const { return folder_; }
    int pid() const { return process_->pid(); }
    std::string log() const { return process_->err(); }
    /// The command line of a perfcore that talks to it.
    Words perfcore(const Words& arguments) const {
        return Words{built("perfcore"), "--socket", socket()} + arguments;
    }

    /// Sends SIGHUP, after replacing the config file if one is given. Returns whether the daemon took it.
    bool reload(const std::optional<std::string>& config = std::nullopt);
    /// Sends a signal and returns the exit status, or minus the signal that killed it.
    int stop(int signal);
    /// Starts it again after `stop`.
    void start();
    /// Its command line, with `--takeover`.
    Words successor() const { return command_ + Words{"--takeover"}; }
    /// Replaces it by a successor, with another config file if one is given. The old one must exit with 0.
    void take_over(const std::optional<std::string>& config = std::nullopt);

private:
    Scratch folder_;
    Words command_;
    std::unique_ptr<Process> process_;
    bool stopped_ = false;
};

/// A daemon, and one connection to it. The rigs for particular machines build on this.
class Connected : public TestDaemon, public Wire {
public:
    explicit Connected(const DaemonSetup& setup) : TestDaemon(setup), Wire(socket()) {}
};

/// "ok", or "EACCES: the sentence".
std::string verdict_of(const Json& reply);
std::string try_open(Wire& wire, const std::string& event, Json options = Json::object());

/// A line that asks for `method`, with the id 0.
std::string request_line(const std::string& method, const Json& params = Json::object());
bool kernel_counts(const TestDaemon& daemon);

/// A register in what `inspect` returned.
inline std::uint64_t register_at(const Json& inspection, std::uint32_t offset) {
    return std::stoull(inspection.at("registers").at(fmt::format("{:#x}", offset)).get<std::string>(),
                       nullptr, 16);
}

/// Runs perfcored with arguments that make it exit by itself.
inline Finished run_perfcored(const Words& arguments) { return run(Words{built("perfcored")} + arguments); }

}  // namespace perfcore::testing
