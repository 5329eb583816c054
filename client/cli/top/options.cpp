#include "client/cli/top/options.hpp"

#include "client/cli/common/arguments.hpp"
#include "client/cli/counting/periods.hpp"

namespace perfcore::cli {

TopOptions parse_top(const Arguments& arguments) {
    CLI::App app("Shows metrics, rates, running shares, counter occupancy and write budgets as they change.",
                 "perfcore top");
    app.footer(
        "Without -e or -M it shows a few metrics or events, on counters that nobody else wants.\n"
        "Keys: q quits, and h explains the other keys and the columns.");
    TopOptions options;
    std::optional<std::string> interval;
    add_repeatable(app, "-e,--event", options.event_lists, "Events and {groups}; see 'perfcore list'")
        ->type_name("LIST");
    add_repeatable(app, "-M,--metrics", options.metric_lists, "Metrics; see 'perfcore list metrics'")
        ->type_name("LIST");
    add_text(app, "-I,--interval", interval, "The time between readings; the default is 1000")
        ->type_name("MS")
        ->take_last();
    options.cgroups.add_to(app);
    refuse_extra(app, parse_options(app, arguments), 0);

    if (interval) options.interval = parse_period("-I", *interval);
    check_event_lists(options.event_lists);
    return options;
}

}  // namespace perfcore::cli
