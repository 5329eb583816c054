#include "client/cli/top/layout.hpp"

#include <algorithm>

#include "client/cli/top/defaults.hpp"
#include "client/cli/top/drawing.hpp"
#include "tests/support/catch.hpp"

namespace perfcore::cli::top {
namespace {

using namespace std::chrono_literals;
using testing::has_text;

EventView counted(const std::string& label, std::deque<std::optional<double>> rates, Duration running = 1s) {
    EventView event{.rates = std::move(rates)};
    event.row.label = label;
    event.row.value = event.rates.back().value_or(0);
    event.row.margin = running == 1s ? 0 : event.row.value / 50;
    event.row.enabled = 1s;
    event.row.running = running;
    return event;
}

proto::PmuStatus block(std::size_t running, const std::vector<std::string>& waiting = {}) {
    proto::InstanceStatus instance{.cpu = 0, .budget = {{16, 250ms, 4}}, .waiting_groups = waiting.size()};
    instance.running.resize(running, {.event = "l3c/other/", .counter = 0});
    for (const auto& event : waiting) instance.waiting.push_back({.event = event, .sharers = 1});
    return {.name = "l3c",
            .policy = {.mux = "off", .write_limit = {{16, 250ms}}, .counters = 4},
            .instances = {instance}};
}

View busy_view() {
    View view{.interval = 1s,
              .events = {counted("l3c/read_request/", {0, 6e6, std::nullopt, 12.34e6}),
                         counted("l3c/read_hit/", {500}, 500ms), counted("l3c/inv_hit/", {std::nullopt}, 0s)},
              .pmus = {{block(2, {"l3c/inv_hit/"}), 3}}};
    view.events[1].row.flags = {"gap"};
    view.events[2].row.outcome = Outcome::not_counted;
    view.events[2].row.reason = "All counters are taken.";
    return view;
}

std::string drawn(const View& view, Viewport viewport) {
    viewport.unicode = false;
    std::string text;
    for (const Line& line : lay_out(view, viewport).screen) {
        for (const wchar_t c : line.text) text += static_cast<char>(c);
        text.erase(text.find_last_not_of(' ') + 1) += '\n';
    }
    return text;
}

TEST_CASE("top lays out rates, reasons, flags, counters and budgets") {
    CHECK(drawn(busy_view(), {{72, 12}}) == R"(perfcore top, every 1s
EVENT                       RATE   RUN    +-  HISTORY
l3c/read_request/        12.3M/s  100%        _=?#
l3c/read_hit/              500/s   50%  2.0%  #
  gap: Counting was interrupted, so the rate may be low.
l3c/inv_hit/       <not counted>    0%        ?
  All counters are taken.

PMU        COUNTERS  WAIT              WRITE BUDGET  WRITES  MUX
l3c  2/4 [####....]     1  4/16 in 250ms [##......]     3/s  off

q quit  h help  c counters
)");
}

TEST_CASE("top fits any terminal, and never cuts a number") {
    View view = busy_view();
    view.pmus[0].status.emulated = true;
    for (std::size_t columns = 0; columns <= 90; ++columns) {
        for (const std::size_t rows : {0U, 1U, 2U, 3U, 24U}) {
            CAPTURE(columns, rows);
            for (const auto page : {Viewport::Page::rates, Viewport::Page::holders, Viewport::Page::help}) {
                const Screen lines = lay_out(view, {{columns, rows}, true, page, 1000}).screen;
                CHECK(lines.size() <= rows);
                CHECK(std::ranges::all_of(lines,
                                          [&](const Line& line) { return line.text.size() <= columns; }));
            }
        }
        const std::string text = drawn(view, {{columns, 200}});
        CHECK(text.find("12") == text.find("12.3M/s"));
        CHECK((columns < 8 || text.starts_with("EMULATED")));
    }
}

TEST_CASE("top scrolls no further than its last line") {
    CHECK(lay_out(busy_view(), {.size = {72, 5}, .scroll = 100}).scroll == 6);
    CHECK(lay_out(busy_view(), {.size = {72, 24}, .scroll = 100}).scroll == 0);
    const std::string text = drawn(busy_view(), {.size = {72, 5}, .scroll = 1});
    CHECK_THAT(text, has_text("lines 2-4 of 9") && has_text("read_request") && !has_text("EVENT"));
}

TEST_CASE("top shows control characters and other bytes as text") {
    View view = busy_view();
    view.events[0].row.label = "a\x1b[2J\xc2\x9b";
    view.pmus[0].status.instances[0].waiting[0].event = "b\x1b]0;title\a";
    CHECK_THAT(drawn(view, {{100, 24}}), has_text(R"(a\x1b[2J\xc2\x9b)") && !has_text("\x1b"));
    CHECK_THAT(drawn(view, {.size = {100, 24}, .shown = Viewport::Page::holders}),
               has_text("title") && !has_text("\x1b"));
}

TEST_CASE("top rounds no estimate to an exact count, and no small rate to zero") {
    const View view{.events = {counted("most", {1}, 999ms), counted("least", {1}, 1ms)}};
    CHECK_THAT(drawn(view, {{80, 24}}), has_text("99%") && has_text("<1%") && !has_text("100%"));
    CHECK(abbreviated(0) == "0");
    CHECK(abbreviated(0.004) == "0.004");
    CHECK(abbreviated(999.4) == "999");
    CHECK(abbreviated(999.6) == "1.00k");
    CHECK(abbreviated(99.96e6) == "100M");
    CHECK(abbreviated(1.8e19) == "18.0E");
    CHECK(with_unit(0.002, "GB/s") == "2.00 MB/s");
    CHECK(with_unit(1024, "MiB/s") == "1.07 GB/s");
    CHECK(with_unit(0, "GB/s") == "0 B/s");
    CHECK(with_unit(0.001, "percent of slots") == "0.1%");
    CHECK(with_unit(-1500, "ns") == "-1.50k ns");
}

TEST_CASE("the default events take only free counters, and give them back") {
    Courtesy courtesy({"l3c/a/", "l3c/b/"});
    const auto counts_after = [&](const proto::PmuStatus& pmu, Duration now) {
        courtesy.update(pmu, Time{now});
        return courtesy.counting();
    };
    CHECK(counts_after(block(2), 0s));
    CHECK(counts_after(block(3, {"l3c/b/"}), 1s));  // for the write limit
    CHECK(counts_after(block(4), 2s));
    CHECK_FALSE(counts_after(block(4, {"l3c/b/"}), 3s));
    CHECK_FALSE(counts_after(block(3), 10s));
    CHECK_FALSE(counts_after(block(0), 12s));
    CHECK(counts_after(block(0), 13s));
    CHECK_FALSE(counts_after(block(2, {"l3c/exclusive/"}), 14s));
}

}  // namespace
}  // namespace perfcore::cli::top
