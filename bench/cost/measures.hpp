#pragma once

// docs/performance.md has the method of each.

namespace perfcore::bench {

void measure_region();

void measure_host_threads();
void measure_host_stat();
void measure_host_intervals();

void measure_large_rotation();
void measure_large_open();

void measure_host_read();
void measure_round_trip();
void measure_long_read();
void measure_page_read();

void measure_many_events();
void measure_many_clients();
void measure_takeover();

void measure_slowdown();
void measure_lateness();

void measure_wake_ups();
void measure_memory();

}  // namespace perfcore::bench
