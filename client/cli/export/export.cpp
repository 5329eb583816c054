#include "client/cli/export/export.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>

#include "base/descriptor_limit.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "client/cli/common/arguments.hpp"
#include "client/cli/common/daemon.hpp"
#include "client/cli/common/interrupts.hpp"
#include "client/cli/counting/periods.hpp"
#include "client/cli/export/cgroup_totals.hpp"
#include "client/cli/export/health.hpp"
#include "client/cli/http/server.hpp"

namespace perfcore::cli {
namespace exporter {
namespace {

// Unlike fmt::print, this does not throw when the log has gone.
void say(const std::string& sentence) { std::fprintf(stderr, "# %s\n", sentence.c_str()); }

/// A mistake shows at once, and not only when there is a daemon.
metrics::Catalog checked_catalog(const ExportOptions& options) {
    return blaming_usage([&] {
        metrics::Catalog catalog(options.metric_files,
                                 options.metric_lists.empty() ? "" : metrics::system_folder);
        catalog.select(options.metric_lists);
        return catalog;
    });
}

/// Refuses it before a whole window has been counted in vain.
void check_text_file(const std::filesystem::path& path) {
    if (access(absolute(path).parent_path().c_str(), W_OK) != 0)
        throw Refusal(errno, "Cannot write {}: {}.", quote(path.native()), errno_text(errno));
    // To rename over /dev/stdout, say, would replace it for everyone.
    if (const auto status = symlink_status(path); exists(status) && !is_regular_file(status))
        throw UsageError("{} is no plain file, and --textfile would replace it.", quote(path.native()));
}

/// Keeps counting through whatever happens to the daemon. The first daemon that it reaches must accept what
/// was asked for, or the mistake would go unseen; after that, it exports what it can.
class Exporter {
public:
    explicit Exporter(const ExportOptions& options)
        : options_(options),
          catalog_(checked_catalog(options)),
          totals_(options.window),
          cgroups_(options.cgroups, options.interval, options.window) {}

    int fd() { return feed_ ? feed_->client().fd() : -1; }
    bool connected() const { return feed_.has_value(); }

    void update(const std::string& socket) {
        try {
            if (!feed_ || feed_->cpus_have_changed() || cgroups_.cpus_have_changed()) connect(socket);
            health_.update(feed_->client().full_status());
            while (const auto reading = feed_->next_reading()) {
                totals_.add(*reading, health_.status());
                feed_->revive(*reading);
            }
            cgroups_.update(feed_->client(), health_.status());
            accepted_ = true;
            trouble_.clear();
        } catch (const std::runtime_error& error) {
            const auto* from_daemon = dynamic_cast<const client::Error*>(&error);
            if (!accepted_ && (from_daemon == nullptr || !is_outage(*from_daemon))) throw;
            feed_.reset();
            cgroups_.disconnect();
            health_.disconnected();
            if (std::exchange(trouble_, error.what()) != trouble_)
                say(trouble_ + (options_.textfile ? "" : " Trying every second."));
        }
        std::ranges::for_each(totals_.take_news(), say);
        std::ranges::for_each(cgroups_.take_news(), say);
    }

    Page page() const {
        Page page;
        health_.write(page);
        if (feed_) totals_.write(page);
        cgroups_.write(page);
        return page;
    }

private:
    void connect(const std::string& socket) {
        feed_.reset();
        client::Client client(socket, Feed::patience);
        health_.connected(client.hello(), client.list());
        const bool has_cgroups = options_.cgroups.pattern.has_value();
        const Missing missing = accepted_ ? Missing::leave_out : Missing::refuse;
        const Choice choice = choose(client, options_.event_lists, catalog_, options_.metric_lists, missing,
                                     has_cgroups ? Share::of_machine : Share::all);
        feed_.emplace(std::move(client), choice.selection, options_.interval);

        // One command line serves a fleet, so a generic event that this machine lacks is no mistake.
        for (const Selected& selected : std::span(feed_->counters().selection()).first(choice.events)) {
            if (accepted_ || selected.matches.empty() || selected.row.outcome != Outcome::not_supported)
                continue;
            throw Refusal(EINVAL, "{} cannot be counted. {}", quote(selected.row.label), selected.row.reason);
        }
        totals_.attach(*feed_, choice);
        feed_->enable_all();
        if (has_cgroups)
            cgroups_.connect(socket, choose(feed_->client(), options_.event_lists, catalog_,
                                            options_.metric_lists, missing, Share::of_cgroups));

        say(fmt::format("Connected to perfcored at {}.", quote(socket)));
        std::ranges::for_each(choice.notes, say);
        std::ranges::for_each(feed_->counters().notes(), say);
    }

    const ExportOptions& options_;
    metrics::Catalog catalog_;
    ExportedTotals totals_;
    CgroupTotals cgroups_;
    Health health_;
    std::optional<Feed> feed_;
    bool accepted_ = false;
    std::string trouble_;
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
    options.cgroups.add_to(app);
    auto* const listen =
        app.add_option("--listen", options.listen, "Where to listen; the default is " + options.listen)
            ->type_name("ADDRESS:PORT");
    add_text(app, "--textfile", options.textfile, "Count for one window, write this file and exit")
        ->type_name("FILE")
        ->excludes(listen);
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

    const Interrupts interrupts;  // before the server's thread, which inherits the signal mask
    std::signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();  // Each cgroup takes one.

    // Returns false after a signal. A reading is due well within the pause, and without one the next update
    // finds out whether the daemon lives.
    const auto await_news = [&](std::chrono::milliseconds longest) {
        const auto usual = options.cgroups.pattern ? options.interval : options.interval * 3 / 2;
        std::array<pollfd, 2> watched{{{interrupts.fd(), POLLIN}, {source.fd(), POLLIN}}};
        wait_for_any(
            watched,
            static_cast<int>(std::min(source.connected() ? usual : Feed::reconnect_pause, longest).count()));
        return watched[0].revents == 0;
    };

    if (options.textfile) {
        exporter::check_text_file(*options.textfile);
        source.update(socket);
        // The readings that end the window need a moment to come.
        const Time end =
            Time::clock::now() + std::max(options.window, options.interval) + (options.interval / 2);
        while (source.connected() && Time::clock::now() < end) {
            if (!await_news(std::chrono::ceil<std::chrono::milliseconds>(
                    std::max(end - Time::clock::now(), Duration::zero()))))
                return {.signal = interrupts.take().number};
            source.update(socket);
        }
        replace_file(*options.textfile, source.page().text());
        return {.status = source.connected() ? 0 : exit_failure};
    }

    exporter::Server server(options.listen);
    server.publish(source.page().text());
    exporter::say(fmt::format("Serving {}", server.url()));
    do {
        source.update(socket);
        server.publish(source.page().text());
        if (own_daemon && !source.connected()) throw Refusal(ECHILD, "The private perfcored has ended.");
    } while (await_news(std::chrono::milliseconds::max()));
    return {};
}

}  // namespace perfcore::cli
