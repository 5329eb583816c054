perfcore(1)

# NAME

perfcore - count hardware and software events through perfcored

# SYNOPSIS

*perfcore* [_options_] *list*|*status*|*registers*|*doctor*|*stat*|*top*|*export*|*import*|*exec* [_arguments_]

# DESCRIPTION

*perfcore* is the command-line client of *perfcored*(8). It connects to
*--socket*, or else *$PERFCORE_SOCKET*, or else _/run/perfcored/perfcored.sock_.

With *--emulate* or *--config*, or when that default path does not exist, it
says so and starts a private daemon, which has your privileges and ends when the
command does.

Events are written as for *perf-stat*(1). *perfcore* and each of its commands
take *-h* or *--help*.

# OPTIONS

These come before the command.

*--socket* _path_
	Use the daemon that listens here.

*--emulate* _machine_|_file_
	Start a private daemon on an emulated machine, such as *generic*, *grace* or
	*thunderx2*.

*--config* _file_
	Start a private daemon with this configuration. Repeatable.

*--metrics* _file_
	Read more metrics from this file, after _/etc/perfcored/metrics.d/\*.toml_.
	Repeatable.

*--version*
	Print the version.

# PERFCORE LIST

*perfcore list* [_options_] [*metrics*] [_pattern_]

Shows the PMUs with their policies, terms and events, or else the metrics. A
pattern is a glob or a part of a name. Tracepoints are shown only if it selects
them.

*-j*, *--json*
	Print an array of objects, as *perf list --json* does.

# PERFCORE STATUS

Shows each PMU's policy, who holds its counters, who waits and why, and its
writes, and then what the daemon finds wrong.

*-j*, *--json*
	Print the daemon's answer as JSON.

# PERFCORE REGISTERS

*perfcore registers* [_options_] _pmu_

Shows a device's registers, and its driver's latest accesses in order, with
their values. It is for root, and on an emulated machine the daemon's user.

*-w*, *--writes*
	Leave the reads out of the trace.

*-j*, *--json*
	Print the daemon's answer as JSON.

# PERFCORE DOCTOR

Looks for anything that could spoil counts or bypass a write limit, and says
what to do about it. Examples are another process with perf events open, a
refused reload and a restrictive _kernel.perf_event_paranoid_. It exits with 1
if it finds a problem.

*-j*, *--json*
	Print the findings as JSON.

# PERFCORE STAT

*perfcore stat* [_options_] [*--*] [_command_ [_argument_]...]

Counts while the command runs, or until interrupted, and prints to standard
error in the formats of *perf-stat*(1). An estimate comes with its 95% margin,
and an event that was not counted with the reason.

*-e*, *--event* _list_
	Events and {groups}. Repeatable.

*-M*, *--metrics* _list_
	Metrics. Repeatable.

*-d*, *--detailed*
	Add cache events, and up to *-ddd* more of them.

*-n*, *--null*
	Count no default events.

*-g*, *--group*
	Make all events one group.

*--metric-no-group*, *--metric-no-merge*
	Do not group a metric's events, or do not let metrics share them.

*--hybrid-merge*
	No effect: a hybrid CPU's counts are merged by default.

*--filter* _filter_
	Count only those hits of the tracepoints in the *-e* before it.

*--all-user*, *--all-kernel*
	Count in that mode only.

*-a*, *--all-cpus*
	Count on all CPUs.

*-C*, *--cpu* _list_
	Count on these CPUs, such as 0-3,8.

*-p*, *--pid* _list_
	Count every thread of these processes.

*-t*, *--tid* _list_
	Count these threads.

*-G*, *--cgroup* _list_
	A cgroup for each event before it, or one for all of them.

*--for-each-cgroup* _list_
	Count all events in each of these cgroups, or in each that a regular
	expression matches.

*-i*, *--no-inherit*
	Leave out new threads and children.

*-I*, *--interval-print* _ms_
	Print the counts of each interval.

*--interval-count* _n_
	Stop counting after this many intervals.

*--summary*, *--no-csv-summary*, *--interval-clear*
	With *-I*: print the totals too; under *-x*, do not label them; clear the
	screen for each interval.

*-D*, *--delay* _ms_
	Start counting this long after the command starts, or with -1 when
	*--control* says so.

*--control* fd:_n_[,_ack_] | fifo:_file_[,_ack_]
	Take the lines *enable* and *disable* from there.

*--pre* _command_, *--post* _command_, *-S*, *--sync*
	Run a shell command before or after each run, or call sync() before it.

*--timeout* _ms_
	Count this long, then send the command SIGTERM.

*-r*, *--repeat* _n_
	Print the mean of this many runs. With 0, print each run until interrupted.

*--table*
	With *-r*: print the time of each run.

*-A*, *--no-aggr*
	Print a row for each CPU.

*--per-core*, *--per-die*, *--per-socket*, *--per-node*, *--per-thread*
	Print a row for each of those.

*--percore-show-thread*
	With *-A*: give each CPU its core's sum of an event that has percore=1.

*--no-merge*
	Print a row for each PMU that an event matches.

*--scale*, *--no-scale*
	Scale multiplexed counts to the whole time, which is the default, or do not.

*--metric-only*
	Print only the metrics, in columns.

*-v*, *--verbose*, *--quiet*
	Print each count with its times too, or print nothing.

*--no-notes*
	Print no notes and no comments. PERFCORE_NO_NOTES=1 does the same.

*-x*, *--field-separator* _text_
	Print CSV, with this separator.

*-j*, *--json-output*, *--json*
	Print one JSON object a line.

*-B*, *--big-num*, *--no-big-num*
	Group digits as the locale does, which is the default, or do not.

*-o*, *--output* _file_
	Print to this file.

*--append*
	Add to the end of that file.

*--log-fd* _n_
	Print to this descriptor.

# PERFCORE TOP

Shows metrics and event rates, and how full each PMU's counters and write budget
are. The key *h* explains the keys and columns, and *q* quits.

*-M*, *--metrics* _list_
	Metrics. Repeatable.

*-e*, *--event* _list_
	Events and {groups}, counted system-wide. Repeatable.

*-G*, *--for-each-cgroup* _list_, *--max-cgroups* _n_
	Count in each cgroup that matches, as they come and go, and in at most 256
	or _n_ of them.

*-I*, *--interval* _ms_
	The time between readings. The default is 1000.

# PERFCORE EXPORT

Serves events, metrics and the daemon's health to Prometheus, at _/metrics_,
with no TLS and no authentication. The unit _perfcore-export.service_ runs it
with the ARGS of _/etc/default/perfcore-export_.

*-e*, *--event* _list_
	Events and {groups}, counted system-wide. Repeatable.

*-M*, *--metrics* _list_
	Metrics, whose events are exported too. Repeatable.

*-G*, *--for-each-cgroup* _list_, *--max-cgroups* _n_
	Count in each cgroup that matches, as they come and go, and in at most 256
	or _n_ of them.

*--textfile* _file_
	Count for one window, write this file for node_exporter, and exit.

*--listen* _address_:_port_
	Where to listen. The default is 127.0.0.1:17373.

*-I*, *--interval* _ms_
	The time between readings. The default is 1000.

*--window* _ms_
	The time over which a metric is computed. The default is 15000.

# PERFCORE IMPORT

*perfcore import* [_options_] _folder_

Converts the events and metrics of one model of CPU from _tools/perf/pmu-events_
of Linux's source, and prints what it leaves out. Reload the daemon afterwards.

*-m*, *--model* _name_|_cpuid_
	Such as *sapphirerapids*. The default is *$PERF_CPUID*, or else this
	machine's.

*-o*, *--output* _folder_
	Where _events.d_ and _metrics.d_ are. The default is _/etc/perfcored_.

# PERFCORE EXEC

*perfcore exec* [*--*] _command_ [_argument_]...

Runs the command so that an unmodified *perf*(1) in it lists and counts the PMUs
that the daemon drives. The kernel's own PMUs go through the daemon too if a
policy limits them. If the kernel refuses the command an event, the daemon opens
it instead, for a user whose [[access]] entry has *direct = true*.

# EXIT STATUS

That of the command that was run, if any, and otherwise 0. It is 129 for bad
usage, and 255 if the daemon refused or could not be reached, or if *list*
matched nothing.

*stat* exits with 128 + N if signal N killed the command, and with 255 if the
command could not be run. *exec* exits with 126 if the command could not be run,
and with 127 if it does not exist.

# EXAMPLES

```
perfcore stat -e task-clock,page-faults -- make
perfcore --emulate grace stat -- sleep 1
perfcore --emulate thunderx2 stat -M l3_hit_rate --per-socket -I 1000
perfcore --emulate grace exec -- perf list pmu
```

# SEE ALSO

*perfcored*(8), *perfcored.toml*(5), *perf-stat*(1), and the full manual in
_/usr/share/doc/perfcored/docs/_.
