#include "client/library/page.hpp"

#include <ctime>

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/library/connection.hpp"
#include "perfcore/client.hpp"

namespace perfcore::client {
namespace {

// The vDSO serves this one whatever the clock source, and the precise one alone would cost more than a read.
proto::Nanoseconds coarse_now() {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return std::chrono::seconds{now.tv_sec} + proto::Nanoseconds{now.tv_nsec};
}

SharedMapping map_passed(const FileDescriptor& passed) {
    if (!passed) {
        throw Error(
            EMFILE,
            "The page's descriptors did not arrive. Close some files, or connect to perfcored directly.");
    }
    struct stat status{};
    if (::fstat(passed.get(), &status) == 0) {
        SharedMapping mapping(passed.get(), static_cast<std::size_t>(status.st_size),
                              SharedMapping::Access::read);
        if (mapping) return mapping;
    }
    const int code = errno;
    throw Error(code, fmt::format("Cannot map the page: {}. Close other pages.", errno_text(code)));
}

const PageReader& still_open(const std::shared_ptr<const PageReader>& reader) {
    if (!reader) throw Error(EBADF, "This page is closed. Publish its events again.");
    return *reader;
}

}  // namespace

PageReader::PageReader(std::span<const FileDescriptor, 2> passed, std::string socket_path,
                       std::chrono::milliseconds patience, Request request)
    : request_(std::move(request)),
      socket_path_(std::move(socket_path)),
      patience_(patience),
      page_(map_passed(passed[0])),
      lifeline_(map_passed(passed[1])),
      view_(page_.data()) {
    if (view_.format() != proto::PageView::format_version) {
        throw Error(
            EPROTONOSUPPORT,
            fmt::format(
                "perfcored at {} writes pages of format {} and this program reads {}. Upgrade the older.",
                quote(socket_path_), view_.format(), proto::PageView::format_version));
    }
    const proto::Nanoseconds last_due = view_.next_due() - request_.interval;
    grace_ = patience_ + (std::chrono::steady_clock::now().time_since_epoch() - last_due);
}

bool PageReader::daemon_died() const {
    const auto& futex = *reinterpret_cast<const std::atomic<std::uint32_t>*>(lifeline_.data());
    return (futex.load(std::memory_order_relaxed) & proto::daemon_died) != 0;
}

const proto::PageView& PageReader::view_of(std::size_t first, std::size_t counts) const {
    // Our clock is read first, or being descheduled between the two would look like the daemon's silence.
    const proto::Nanoseconds now = coarse_now();
    const proto::Nanoseconds due = view_.next_due();
    const bool is_overdue = due != proto::Nanoseconds::zero() && now - due > grace_;
    if (first > size() || counts > size() - first || daemon_died() || view_.ended() || is_overdue)
        refuse(first, counts);
    return view_;
}

[[gnu::noinline]] void PageReader::refuse(std::size_t first, std::size_t counts) const {
    if (first > size() || counts > size() - first) {
        throw Error(EINVAL,
                    fmt::format("This page has {} counts, too few to read {} from index {}. See size().",
                                size(), counts, first));
    }
    const std::string daemon = fmt::format("perfcored at {}", quote(socket_path_));
    if (daemon_died())
        throw Error(ECONNRESET,
                    daemon +
                        " is no longer running. If another has taken over, call publish_again. If not, "
                        "check its log, then connect and open the events again.");
    if (view_.ended()) {
        throw Error(ECONNRESET,
                    daemon +
                        " has ended this page, as its events or its connection were closed, or another "
                        "daemon has taken over. Publish the events again.");
    }
    throw Error(ETIMEDOUT, fmt::format("{} is more than {} late with this page. Check whether it is stopped.",
                                       daemon, format_duration(patience_)));
}

Page Page::publish(const std::shared_ptr<Connection>& connection, const std::string& parameters,
                   proto::Nanoseconds interval) {
    Stream& stream = connection->stream();
    detail::Lease lease;
    const auto passed = stream.descriptors_from([&] {
        lease = {connection, detail::Lease::Kind::subscription,
                 connection->call<std::uint64_t>("publish", parameters, "subscription")};
    });
    return {std::move(lease), std::make_shared<PageReader>(passed, connection->path(), stream.patience(),
                                                           PageReader::Request{parameters, interval})};
}

void Page::publish_again() {
    const auto& [parameters, interval] = still_open(reader_).request();
    *this = publish(lease_.connection(), parameters, interval);
}

std::size_t Page::size() const { return reader_ ? reader_->size() : 0; }

[[gnu::flatten]] proto::PageCount Page::read(std::size_t index) const {
    return still_open(reader_).view_of(index, 1).read(index);
}

void Page::read(std::span<proto::PageCount> counts, std::size_t first) const {
    still_open(reader_).view_of(first, counts.size()).read(first, counts);
}

}  // namespace perfcore::client
