#pragma once

// docs/performance.md has the method of each.

namespace perfcore::bench {

void measure_round_trip();
void measure_long_read();
void measure_page_read();

void measure_many_events();
void measure_many_clients();

void measure_slowdown();
void measure_lateness();

void measure_wake_ups();
void measure_memory();

}  // namespace perfcore::bench
