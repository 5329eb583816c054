perfcored(8)

# NAME

perfcored - share a machine's performance counters among clients

# SYNOPSIS

*perfcored* [*--config* _file_]... [*--socket* _path_] [*--emulate* _machine_|_file_] [*--clock* real|manual] [*--check*|*--takeover*]

*perfcored* *--discover*

# DESCRIPTION

*perfcored* schedules events on performance counters as Linux's perf_event core
does, and serves clients such as *perfcore*(1) over JSON-RPC on a Unix socket.
It offers the kernel's own PMUs, and drives the devices that its configuration
names. Each PMU has a policy for multiplexing and can have a limit on register
writes.

It stays in the foreground and logs to standard error. It opens its devices and
then drops the privileges that it no longer needs, before it reads from any
client. Under *systemd*(1), enable _perfcored.socket_, and the first client
starts it.

# OPTIONS

*--config* _file_
	Read this file, or the \*.toml files of this folder, in place of
	_/etc/perfcored_. Later ones override earlier ones.

*--socket* _path_
	Listen here. A socket that systemd passes takes precedence.

*--emulate* _machine_|_file_
	Run an emulated machine, such as *generic*, *grace* or *thunderx2*, in place
	of this one. A PMU's description makes a machine with that one device.

*--clock* real|manual
	With *manual*, which needs *--emulate*, time passes only when a client calls
	*emulator.advance*.

*--check*
	Validate the configuration, print each PMU's policy, and exit.

*--takeover*
	Take over the socket, the clients and the counts of the daemon that serves
	that socket, which then exits. If this daemon cannot start, that one serves
	on. Under *systemd*(1), use *systemctl restart*, which keeps the clients too.

*--discover*
	Print configuration for the devices that this machine has, and exit.

*--qemu* _command_...
	With *--emulate*, and last: run this QEMU command, give its guest the
	emulated devices, and exit as it does.

*--quiet*
	Log only errors.

*--private*
	Run as the private daemon of one *perfcore* command or Python *Emulator*. Each
	passes this option itself, and the daemon keeps its caller's privileges.

*--version*, *-h*, *--help*
	Print the version, or a summary of the options.

# SIGNALS

*SIGHUP*
	Read the configuration again. Open events keep their counts. If a file is
	bad or a change takes a restart, nothing changes, and the log and
	*systemctl status* say why.

*SIGTERM*, *SIGINT*
	Close every connection, stop every counter, and exit. The writes that stop
	the counters obey the write limit, so exiting can take a few of its windows.
	Under the shipped unit *SIGINT* means a restart: the counters keep running,
	and systemd holds the clients for the next daemon.

# PRIVILEGES

The daemon logs the capabilities that it keeps. For the kernel's PMUs it keeps
CAP_PERFMON, and CAP_SYS_PTRACE to tell which tasks a client in a container may
count. Where the kernel wants more, as Debian 12's does while
_kernel.perf_event_paranoid_ is 3, it keeps CAP_SYS_ADMIN too, and warns. To run
without CAP_SYS_ADMIN, set that sysctl to 2 and restart the daemon.

# EXIT STATUS

0 after a clean stop or a takeover, 1 if it cannot start, and 2 for a bad command line.

# FILES

_/etc/perfcored/perfcored.toml_, _/etc/perfcored/conf.d/\*.toml_
	The configuration; see *perfcored.toml*(5).

_/etc/perfcored/events.d/\*.toml_
	Vendors' names for events, from *perfcore import*. *PERF_CPUID* chooses the
	CPU for these, and *LIBPFM_FORCE_PMU* for those of libpfm4.

_/etc/perfcored/descriptions.d/_
	Your own descriptions of PMUs, for *--discover*.

_/run/perfcored/perfcored.sock_
	The default socket.

_/run/perfcored/locks/_
	A lock for each device that a daemon writes to, and the log through which
	daemons share their write limits.

_/usr/share/doc/perfcored/docs/_
	The full manual. Start with _operations.md_.

# SEE ALSO

*perfcore*(1), *perfcored.toml*(5), *perf_event_open*(2)
