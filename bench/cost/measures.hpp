#pragma once

// docs/performance.md has the method of each.

#include "bench/cost/report.hpp"

namespace perfcore::bench {

void measure_round_trip(Report& report);
void measure_long_read(Report& report);
void measure_page_read(Report& report);

void measure_many_events(Report& report);
void measure_many_clients(Report& report);

void measure_slowdown(Report& report);
void measure_lateness(Report& report);

void measure_wake_ups(Report& report);
void measure_memory(Report& report);

}  // namespace perfcore::bench
