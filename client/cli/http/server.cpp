// prometheus-cpp has a server too, but Debian builds that without IPv6.

#include "client/cli/http/server.hpp"

#include <chrono>
#include <thread>
#include <utility>

#include <prometheus/counter.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>
#include <prometheus/text_serializer.h>
#include <zlib.h>

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>

#include "base/number.hpp"
#include "base/text.hpp"
#include "client/cli/common/command.hpp"

namespace perfcore::cli::exporter {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Tcp = asio::ip::tcp;
using Request = http::request<http::empty_body>;
using Response = http::response<http::string_body>;

Tcp::endpoint parse_address(const std::string& text) {
    const auto colon = text.rfind(':');
    const auto port =
        colon == std::string::npos ? std::nullopt : number_in<std::uint16_t>(text.substr(colon + 1));
    const std::string host = text.substr(0, colon);
    const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
    error_code error;
    const auto address = asio::ip::make_address(is_ipv6 ? host.substr(1, host.size() - 2) : host, error);
    if (port && !error && address.is_v6() == is_ipv6) return {address, *port};
    throw UsageError(
        "{} is not an IP address and a port. Write it as in --listen 127.0.0.1:17373 or '[::1]:17373'.",
        quote(text));
}

std::string gzipped(std::string text) {
    constexpr int with_gzip_header = 16 + MAX_WBITS;
    z_stream stream{.next_in = reinterpret_cast<Bytef*>(text.data()),
                    .avail_in = static_cast<uInt>(text.size())};
    if (deflateInit2_(&stream, Z_BEST_SPEED, Z_DEFLATED, with_gzip_header, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY,
                      ZLIB_VERSION, sizeof stream) != Z_OK)
        throw std::bad_alloc();
    std::string packed(deflateBound(&stream, text.size()), '\0');
    stream.next_out = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_out = static_cast<uInt>(packed.size());
    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    packed.resize(stream.total_out);
    return packed;
}

}  // namespace

class Server::Listener {
public:
    explicit Listener(const Tcp::endpoint& address)
        : acceptor_(loop_, address), port_(acceptor_.local_endpoint().port()) {
        accept();
        thread_ = std::jthread([this] { loop_.run(); });
    }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener() { loop_.stop(); }

    std::uint16_t port() const { return port_; }
    void publish(std::string page) {
        asio::post(loop_, [this, text = std::move(page)]() mutable { page_ = std::move(text); });
    }

private:
    struct Exchange {
        boost::beast::tcp_stream stream;
        std::shared_ptr<int> counted;
        boost::beast::flat_buffer buffer;
        Request request;
        Response response;
    };

    // Each exchange holds a copy of the page, so there is a bound on them.
    void accept() {
        constexpr long most_exchanges = 32;
        if (exchanges_.use_count() > most_exchanges) return accept_later();
        acceptor_.async_accept([this](error_code error, Tcp::socket socket) {
            if (error) return accept_later();
            serve(std::make_shared<Exchange>(
                Exchange{boost::beast::tcp_stream(std::move(socket)), exchanges_}));
            accept();
        });
    }

    void accept_later() {
        pause_.expires_after(std::chrono::milliseconds{10});
        pause_.async_wait([this](error_code /*error*/) { accept(); });
    }

    void serve(const std::shared_ptr<Exchange>& exchange) {
        exchange->stream.expires_after(std::chrono::seconds{5});
        http::async_read(exchange->stream, exchange->buffer, exchange->request,
                         [this, exchange](error_code error, std::size_t /*bytes*/) {
                             if (error) return;
                             exchange->response = answer(exchange->request);
                             exchange->stream.expires_after(std::chrono::seconds{30});
                             http::async_write(exchange->stream, exchange->response,
                                               [exchange](error_code /*error*/, std::size_t /*bytes*/) {});
                         });
    }

    Response answer(const Request& request) {
        const auto began = std::chrono::steady_clock::now();
        const auto path = request.target().substr(0, request.target().find('?'));
        Response response(http::status::not_found, request.version(), "Get /metrics.\n");
        if (request.method() == http::verb::get && (path == "/metrics" || path == "/metrics/")) {
            response.result(http::status::ok);
            response.body() = prometheus::TextSerializer().Serialize(own_series_.Collect()) + page_;
            if (request[http::field::accept_encoding].find("gzip") != boost::beast::string_view::npos) {
                response.body() = gzipped(std::move(response.body()));
                response.set(http::field::content_encoding, "gzip");
            }
            scrapes_.Increment();
            bytes_.Increment(static_cast<double>(response.body().size()));
            latencies_.Observe(
                std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - began).count());
        }
        response.set(http::field::content_type, "text/plain; charset=utf-8");
        response.keep_alive(false);
        response.prepare_payload();
        return response;
    }

    prometheus::Counter& counter(const char* name, const char* help) {
        return prometheus::BuildCounter().Name(name).Help(help).Register(own_series_).Add({});
    }

    prometheus::Registry own_series_;
    prometheus::Counter& scrapes_ = counter("exposer_scrapes_total", "Scrapes that were answered.");
    prometheus::Counter& bytes_ = counter("exposer_transferred_bytes_total", "Bytes in those answers.");
    prometheus::Summary& latencies_ =
        prometheus::BuildSummary()
            .Name("exposer_request_latencies")
            .Help("The time that it took to make an answer, in microseconds.")
            .Register(own_series_)
            .Add({}, prometheus::Summary::Quantiles{{0.5, 0.05}, {0.9, 0.01}, {0.99, 0.001}});
    std::string page_;
    std::shared_ptr<int> exchanges_ = std::make_shared<int>();
    asio::io_context loop_{1};
    Tcp::acceptor acceptor_;
    asio::steady_timer pause_{loop_};
    std::uint16_t port_;
    std::jthread thread_;
};

Server::Server(const std::string& listen) {
    try {
        listener_ = std::make_unique<Listener>(parse_address(listen));
    } catch (const boost::system::system_error& error) {
        const int code = error.code().value();
        throw Refusal(code, "Cannot listen on {}: {}. Choose another address or port with --listen.", listen,
                      errno_text(code));
    }
    url_ = fmt::format("http://{}:{}/metrics", listen.substr(0, listen.rfind(':')), listener_->port());
}

Server::~Server() = default;

void Server::publish(std::string page) { listener_->publish(std::move(page)); }

}  // namespace perfcore::cli::exporter
