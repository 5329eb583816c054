#pragma once

// A running `perfcore export`, on a port that the kernel picks, and what it serves.

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include <netinet/in.h>
#include <sys/socket.h>

#include "tests/support/perfcore_runs.hpp"

namespace perfcore::testing {

/// The body of the answer from a server that the test has started.
inline std::string http_get(int port, const std::string& path) {
    const FileDescriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval timeout{.tv_sec = patience.count()};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
        throw std::system_error(errno, std::generic_category(), "connect");
    const std::string request = "GET " + path + " HTTP/1.0\r\n\r\n";
    ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);

    std::string answer;
    std::array<char, 16384> chunk{};
    for (ssize_t size = 0; (size = ::recv(socket.get(), chunk.data(), chunk.size(), 0)) > 0;)
        answer.append(chunk.data(), static_cast<std::size_t>(size));
    return answer.substr(answer.find("\r\n\r\n") + 4);
}

/// The port that a program prints after `lead`.
inline int port_after(Process& process, const std::string& lead) {
    process.await(lead);
    const std::string log = process.err();
    return std::stoi(log.substr(log.find(lead) + lead.size()));
}

/// Values by series, as in `perfcore_pmu_counters{pmu="emu_cpu"}`.
using Samples = std::map<std::string, double>;

class RunningExporter {
public:
    explicit RunningExporter(const Words& command)
        : process(command + Words{"--listen", "127.0.0.1:0"}),
          port(port_after(process, "Serving http://127.0.0.1:")) {}

    std::string page() const { return http_get(port, "/metrics"); }

    Samples scrape() const {
        Samples samples;
        for (const auto& line : split(page(), '\n')) {
            if (!line.starts_with("perfcore_")) continue;
            const auto space = line.rfind(' ');
            if (!samples.emplace(line.substr(0, space), std::stod(line.substr(space))).second)
                throw std::runtime_error("a series is served twice: " + line);
        }
        return samples;
    }

    /// The first scrape in which a series has this value.
    Samples await(const std::string& series, double value) const {
        Samples samples;
        wait_until(
            [&] {
                samples = scrape();
                return samples.contains(series) && samples[series] == Approx(value);
            },
            fmt::format("{} to be {}", series, value));
        return samples;
    }

    Process process;
    int port;
};

}  // namespace perfcore::testing
