#ifndef PERFCORE_PERFCORE_H
#define PERFCORE_PERFCORE_H

/* The C client of perfcored, over the C++ library; docs/c.md is its manual.
 *
 * A function that fails returns -1 or NULL and sets errno, and perfcore_error() then says why. A client with
 * its events, or a region counter, belongs to one thread at a time. */

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this is C */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct perfcore_client perfcore_client;
typedef struct perfcore_event perfcore_event;
typedef struct perfcore_region perfcore_region;

/* The flags of a count. With none, `scaled` is exact, or within `margin` at 95%. */
enum {
    PERFCORE_NOT_COUNTED = 1 << 0, /* It never ran, so `scaled` means nothing. */
    PERFCORE_NO_MARGIN = 1 << 1,   /* How far `scaled` may be off is unknown. */
    PERFCORE_IN_ERROR = 1 << 2,    /* It has stopped by itself, and perfcore_error() says why. */
    PERFCORE_STALE = 1 << 3,       /* The last three are the protocol's flags of those names. */
    PERFCORE_LATE_POLL = 1 << 4,
    PERFCORE_GAP = 1 << 5
};

typedef struct perfcore_count {
    uint64_t value;
    uint64_t time_enabled_ns;
    uint64_t time_running_ns;
    uint64_t scaled; /* the estimate for the whole enabled time */
    uint64_t margin;
    uint64_t flags;
} perfcore_count;

/* The flags of an open, as in perf_event_attr. An event's modifiers, such as :u, choose the modes. */
enum {
    PERFCORE_DISABLED = 1 << 0,
    PERFCORE_INHERIT = 1 << 1,
    PERFCORE_PINNED = 1 << 2,
    PERFCORE_EXCLUSIVE = 1 << 3,
    PERFCORE_ENABLE_ON_EXEC = 1 << 4
};

/* A sentence about this thread's last failure. It is valid until the thread's next call. */
const char* perfcore_error(void);

/* With NULL, the socket is $PERFCORE_SOCKET, or else the system daemon's. */
perfcore_client* perfcore_connect(const char* socket_path);
/* Ends the client's events, each of which must still be given to perfcore_close. */
void perfcore_disconnect(perfcore_client* client);

/* Counts regions of the calling thread, straight through the kernel. `events` ends with NULL. With no
 * `client` it connects for the moment. The counter begins stopped, and starts nest. */
perfcore_region* perfcore_region_open(perfcore_client* client, const char* const* events);
int perfcore_region_start(perfcore_region* region);
int perfcore_region_stop(perfcore_region* region);
int perfcore_region_reset(perfcore_region* region);
/* `size` must be the number of its events. */
int perfcore_region_read(perfcore_region* region, perfcore_count* counts, size_t size);
void perfcore_region_close(perfcore_region* region);

/* An event that the daemon runs. As for perf_event_open, `pid` 0 is the calling thread, and -1 is any task or
 * any CPU. With both -1 it counts the PMU's first CPU. `leader` may be NULL. */
perfcore_event* perfcore_open(perfcore_client* client, const char* event, int pid, int cpu,
                              const perfcore_event* leader, unsigned flags);
int perfcore_enable(perfcore_event* event);
int perfcore_disable(perfcore_event* event);
int perfcore_reset(perfcore_event* event);
int perfcore_read(perfcore_event* event, perfcore_count* count);
void perfcore_close(perfcore_event* event);

/* The kernel's own descriptor, with close-on-exec. `leader_fd` may be -1, and `read_format` has PERF_FORMAT_
 * bits. */
int perfcore_open_direct(perfcore_client* client, const char* event, int pid, int cpu, int leader_fd,
                         unsigned flags, uint64_t read_format);

/* Any method of the protocol. `parameters` is a JSON object, or NULL. The result is JSON, for the caller to
 * free. */
char* perfcore_call(perfcore_client* client, const char* method, const char* parameters);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size) */

#endif
