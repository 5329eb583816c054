perfcored.toml(5)

# NAME

perfcored.toml - configuration of perfcored

# DESCRIPTION

*perfcored*(8) reads _/etc/perfcored/perfcored.toml_ and then
_/etc/perfcored/conf.d/\*.toml_, in order of name. Later files add to and
override earlier ones. None needs to exist.

Files are TOML. An unknown key is an error, and every error gives its file, line
and key. A duration is a string with one of the units ns, us, ms, s, min and h,
as in "4ms". *perfcored --check* validates the files.

A change to *[[plugin]]*, *[[device]]*, *[emulator]*, *socket* or *user* needs a
restart. A reload that finds such a change, or a bad file, changes nothing at all.

# [daemon]

*socket*
	Where to listen, unless systemd passes a socket. The default is
	_/run/perfcored/perfcored.sock_.

*user*
	The user to become once the devices are open. The systemd unit needs none.

*log_level*
	"debug", "info" (the default), "warning" or "error".

*max_sample_rate*
	The most samples a second from one event, beyond which it is throttled. The
	default is 100000.

*skip_failed_devices*
	With true, start without a *[[device]]* that cannot be opened, and name it in
	*perfcore status*. The default is false.

# [[policy]]

Each entry overrides earlier ones key by key. Hardware with a known erratum has
safer defaults than these.

*pmu*
	A glob that selects PMUs by name. Required.

*mux*
	What to do with events that do not fit on the counters. "rotate" (the
	default) multiplexes them as Linux does, "spread" gives each short turns in a
	random order, and "off" leaves them waiting.

*mux_interval*
	The time between rotations. The default is "4ms".

*write_limit*
	A limit on register writes. With { writes = 16, per = "250ms" }, no window of
	250 ms sees more than 16. It can also be a list of limits, or false, the
	default.

*counters*
	Use at most this many counters. The default, false, uses all.

*budget*
	A name. PMUs with the same name share one write budget, under all of their
	limits. The default, false, gives each CPU or uncore block its own.

*share*
	Whether identical groups share counters. The default is true.

# [[access]]

Root and the daemon's own user may do everything. Any other user needs a single
entry that grants everything an event needs, and may count only tasks that the
user could trace.

*users*, *groups*
	Whom the entry is for, by name or number. The user "\*" is everyone.

*pmus*
	Globs for the PMUs that they may use. Required.

*cgroups*
	Globs for the cgroups that may be counted, with their descendants.

*system_wide*, *kernel*, *tracepoints*, *pinned*, *exclusive*
	Each is false by default. In order, they allow whole CPUs, kernel mode,
	tracepoints, pinned groups and exclusive groups.

*direct*
	True lets them have the kernel's own descriptor for a counting event that the
	entry allows, unless a policy limits its PMU. It cannot be taken back.

# [limits]

These apply to everyone, and each refusal names its key.

*max_line_bytes*, *max_nesting*
	The size and nesting of a request. The defaults are 1048576 and 32.

*min_interval*
	The shortest interval of a subscription. The default is "1ms".

*max_queued_bytes*
	The unread output of each connection. The default is 4194304.

*max_connections*, *max_events*, *max_subscriptions*, *max_subscribed_events*, *max_pages*, *max_buffered_bytes*
	Quotas for each user. The defaults are 2048, 65536, 65536, 262144, 2048 and
	67108864, or for the last, 16 times *max_queued_bytes* if that is more.

# [[device]]

A device is a *driver* on a *bus*. The daemon touches no other registers, and
the kernel's own PMUs need no entry. *perfcored --discover* prints entries for
the devices that it finds. Each driver and bus has its keys in the full manual,
in _/usr/share/doc/perfcored/docs/_.

# [[plugin]]

*path*
	A plug-in, which adds drivers. It must be built for this version, and nobody
	but root may be able to write to it or to a folder above it.

# EXAMPLE

```
[[device]]
driver = "described"
description = "hpet"
socket = 0
bus = { type = "devmem", address = 0xfed00000 }

[[access]]
groups = ["users"]
pmus = ["hpet_*"]
system_wide = true
kernel = true
```

# SEE ALSO

*perfcored*(8), *perfcore*(1)
