// The least that an Asio server can do: it answers whatever one client sends with a fixed line.
//   bench-echo SOCKET LINE

#include <array>
#include <cstdio>
#include <string>

#include "daemon/asio.hpp"

int main(int argc, char** argv) try {
    namespace asio = boost::asio;
    using Protocol = asio::local::stream_protocol;
    if (argc != 3) throw std::invalid_argument("usage: bench-echo SOCKET LINE");

    struct Echo {
        void await() {
            socket.async_read_some(asio::buffer(request),
                                   [this](boost::system::error_code error, std::size_t) {
                                       if (error) return;
                                       socket.write_some(asio::buffer(answer));
                                       await();
                                   });
        }

        Protocol::socket socket;
        std::string answer;
        std::array<char, 4096> request{};
    };

    asio::io_context loop(1);
    Protocol::acceptor acceptor(loop, Protocol::endpoint(argv[1]));
    std::fputs("ready\n", stderr);
    Echo echo{acceptor.accept(), argv[2]};
    echo.await();
    loop.run();
} catch (const std::exception& error) {
    std::fprintf(stderr, "bench-echo: %s\n", error.what());
    return 1;
}
