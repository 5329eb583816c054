#include "client/cli/export/export.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>

#include "base/text.hpp"
#include "client/cli/common/arguments.hpp"
#include "client/cli/common/daemon.hpp"
#include "client/cli/common/interrupts.hpp"
#include "client/cli/counting/periods.hpp"
#include "client/cli/export/exported_totals.hpp"
#include "client/cli/export/health.hpp"
#include "client/cli/export/server.hpp"

namespace perfcore::cli {
namespace exporter {
namespace {

/// How long an event stays in error before it is enabled again.
constexpr Duration revival_pause = std::chrono::seconds{10};

// Unlike fmt::print, this does not throw when the log has gone.
void say(const std::string& sentence) { std::fprintf(stderr, "# %s\n", sentence.c_str()); }

std::vector<metrics::Metric> wanted_metrics(const ExportOptions& options) {
    if (options.metric_lists.empty() && options.metric_files.empty()) return {};
    return blaming_usage([&] { return metrics::Catalog(options.metric_files).select(options.metric_lists); });
}

/// Keeps counting through whatever happens to the daemon. The first daemon that it reaches must accept what
/// was asked for, or the mistake would go unseen; after that, it exports what it can.
class Exporter {
public:
    explicit Exporter(const ExportOptions& options)
        : options_(options), metrics_(wanted_metrics(options)), totals_(options.window) {}

    int fd() { return feed_ ? feed_->client().fd() : -1; }
    bool connected() const { return feed_.has_value(); }

    void update(const std::string& socket) {
        try {
            if (!feed_ || feed_->cpus_have_changed()) connect(socket);
            health_.update(feed_->client().full_status());
            while (const auto reading = feed_->next_reading()) {
                totals_.add(*reading, health_.status());
                revive(*reading);
            }
        } catch (const std::runtime_error& error) {
            const auto* from_daemon = dynamic_cast<const client::Error*>(&error);
            if (!accepted_ && (from_daemon == nullptr || !is_outage(*from_daemon))) throw;
            feed_.reset();
            health_.disconnected();
            if (std::exchange(trouble_, error.what()) != trouble_) say(trouble_ + " Trying every second.");
        }
        std::ranges::for_each(totals_.take_news(), say);
    }

    Page page() const {
        Page page;
        health_.write(page);
        if (feed_) totals_.write(page);
        return page;
    }

private:
    void connect(const std::string& socket) {
        feed_.reset();
        client::Client client(socket, Feed::patience);
        health_.connected(client.hello(), client.list());
        const Choice choice =
            choose(client, options_.event_lists, metrics_, accepted_ ? Missing::leave_out : Missing::refuse);
        feed_.emplace(std::move(client), choice.selection, options_.interval);

        // One command line serves a fleet, so a generic event that this machine lacks is no mistake.
        for (const Selected& selected : std::span(feed_->counters().selection()).first(choice.events)) {
            if (accepted_ || selected.matches.empty() || selected.row.outcome != Outcome::not_supported)
                continue;
            throw Refusal(EINVAL, "{} cannot be counted. {}", quote(selected.row.label), selected.row.reason);
        }
        totals_.attach(*feed_, choice);
        feed_->enable_all();

        accepted_ = true;
        trouble_.clear();
        revived_at_.reset();
        say(fmt::format("Connected to perfcored at {}.", quote(socket)));
        std::ranges::for_each(choice.notes, say);
        std::ranges::for_each(feed_->counters().notes(), say);
    }

    /// An error, such as a pinned group's lack of a counter, lasts until an enable.
    void revive(const proto::Reading& reading) {
        if (revived_at_ && reading.timestamp - *revived_at_ < revival_pause) return;
        client::Events failed;
        for (std::size_t i = 0; i < reading.counts.size(); ++i) {
            if (reading.counts[i].state == proto::State::error)
                failed.emplace_back(*feed_->sources()[i].event);
        }
        if (failed.empty()) return;
        revived_at_ = reading.timestamp;
        try {
            feed_->client().enable(failed);
        } catch (const client::Error& error) {
            // An event that lost its grant has to be opened again. After other refusals it stays in error.
            if (is_outage(error) || error.code() == EACCES) throw;
        }
    }

    const ExportOptions& options_;
    std::vector<metrics::Metric> metrics_;
    ExportedTotals totals_;
    Health health_;
    std::optional<Feed> feed_;
    bool accepted_ = false;
    std::string trouble_;
    std::optional<Duration> revived_at_;
};

}  // namespace
}  // namespace exporter

ExportOptions parse_export(const Arguments& arguments) {
    CLI::App app("Serves events, metrics and the daemon's health to Prometheus, at /metrics.",
                 "perfcore export");
    ExportOptions options;
    std::optional<std::string> interval;
    std::optional<std::string> window;
    add_repeatable(app, "-e,--event", options.event_lists, "Events and {groups}; see 'perfcore list'")
        ->type_name("LIST");
    add_repeatable(app, "-M,--metrics", options.metric_lists, "Metrics; see 'perfcore list metrics'")
        ->type_name("LIST");
    app.option_defaults()->take_last();
    app.add_option("--listen", options.listen, "Where to listen; the default is " + options.listen)
        ->type_name("ADDRESS:PORT");
    add_text(app, "-I,--interval", interval, "The time between readings; the default is 1000")
        ->type_name("MS");
    add_text(app, "--window", window, "The time over which a metric is computed; the default is 15000")
        ->type_name("MS");
    refuse_extra(app, parse_options(app, arguments), 0);

    if (interval) options.interval = parse_period("-I", *interval);
    if (window) options.window = parse_period("--window", *window);
    if (constexpr int most_readings = 1000; options.window > most_readings * options.interval)
        throw UsageError("--window spans more than {} readings. Shorten it, or raise -I.", most_readings);
    check_event_lists(options.event_lists);
    exporter::given_names(options.event_lists);
    return options;
}

Ending run(const DaemonOptions& where, const ExportOptions& options) {
    exporter::Exporter source(options);

    // A missing socket is waited for: at boot, a private daemon would take the real one's place for good.
    std::optional<Daemon> own_daemon;
    if (where.emulate || !where.configs.empty()) own_daemon.emplace(where);
    const std::string socket =
        own_daemon ? own_daemon->socket() : where.socket.value_or(client::default_socket());

    const Interrupts interrupts;  // before the server's threads, which inherit the signal mask
    std::signal(SIGPIPE, SIG_IGN);
    exporter::Server server(options.listen);
    server.publish(source.page());
    exporter::say(fmt::format("Serving {}", server.url()));

    for (;;) {
        source.update(socket);
        server.publish(source.page());
        if (own_daemon && !source.connected()) throw Refusal(ECHILD, "The private perfcored has ended.");

        // A reading is due well within this. Without one, the next update finds out whether the daemon lives.
        const auto pause = source.connected() ? options.interval * 3 / 2 : Feed::reconnect_pause;
        std::array<pollfd, 2> watched{{{interrupts.fd(), POLLIN}, {source.fd(), POLLIN}}};
        wait_for_any(watched, static_cast<int>(pause.count()));
        if (watched[0].revents != 0) return {};
    }
}

}  // namespace perfcore::cli
