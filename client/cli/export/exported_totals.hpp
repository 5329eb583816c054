#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "client/cli/counting/feed.hpp"
#include "client/cli/export/choice.hpp"
#include "client/cli/export/estimator.hpp"
#include "client/cli/export/names.hpp"
#include "client/cli/export/page.hpp"
#include "client/metrics/evaluation.hpp"

namespace perfcore::cli::exporter {

/// The totals of the events, which outlive connections, and the metrics computed from them.
class ExportedTotals {
public:
    /// With a `cgroup`, they are that one's.
    explicit ExportedTotals(Duration window, std::string cgroup = {})
        : window_(window), cgroup_(std::move(cgroup)) {}

    /// From now on the readings are this feed's. Refuses two things that would be one series.
    void attach(const Feed& feed, const Choice& choice);
    void add(const proto::Reading& reading, std::span<const proto::PmuStatus> pmus);
    void write(Page& page) const;

    /// What has stopped or resumed counting since the last call, and why. Labels cannot hold a reason.
    std::vector<std::string> take_news() { return std::exchange(news_, {}); }

private:
    enum class State { counting, waiting, error, unavailable };

    struct Input {
        std::string pmu;
        double scale = 1;
        Estimator estimator;
    };

    /// An event on one PMU and socket.
    struct Series {
        std::string event;
        Naming naming;
        std::size_t selected = 0;
        std::vector<std::size_t> inputs;  ///< one for each CPU
        State state = State::unavailable;
        bool reported = false;  ///< the news has said that it does not count
        double total = 0;
        double covered_seconds = 0;
        double enabled_seconds = 0;
        double running_seconds = 0;
        std::map<std::string, double> flagged{{"stale", 0}, {"late_poll", 0}, {"gap", 0}};
    };

    /// A metric on one PMU and socket.
    struct Gauge {
        struct Interval {
            Duration end{};
            std::vector<metrics::Sample> samples;  ///< one for each group
            bool doubtful = false;                 ///< a term may have lost counts
        };

        ChosenMetric metric;
        /// For each sample and each of its terms, the inputs. A total is one sample, and otherwise each CPU
        /// has one.
        std::vector<std::vector<std::vector<std::size_t>>> groups;
        std::deque<Interval> recent;
        metrics::Result result;
    };

    void attach_events(const Feed& feed, const Choice& choice);
    void attach_metric(const Feed& feed, const ChosenMetric& metric);
    void add(Series& series, std::span<const PartCount> all);
    metrics::Result add(Gauge& gauge, Duration end, std::span<const PartCount> all) const;
    void settle(Gauge& gauge, metrics::Result result);
    static void write(Page& page, const Labels& labels, const Series& series);
    void write(Page& page, const Gauge& gauge) const;

    Duration window_;
    std::string cgroup_;
    Duration last_end_{};
    Duration last_length_{};     ///< of the latest interval
    std::vector<Input> inputs_;  ///< one for each of the feed's sources
    std::map<Labels, Series> series_;
    std::vector<Gauge> gauges_;
    std::vector<std::string> news_;
};

}  // namespace perfcore::cli::exporter
