rnicd(8) "rnic"

# NAME

rnicd - user-space RDMA driver daemon

# SYNOPSIS

*rnicd* [_OPTION_...]

*rnicd --check-config* [_FILE_]

# DESCRIPTION

*rnicd* drives Microsoft Azure Network Adapters through VFIO, and software
adapters that it starts itself. It creates and destroys objects for verbs
programs, and answers *rnicctl*(1). Programs post and poll without it.

It stays in the foreground, and logs to standard error or the journal. It
needs no privilege beyond access to a function's VFIO nodes.

Its socket speaks JSON-RPC 2.0, one message a line. Anyone may connect, read,
and use a software adapter within the limits of *rnicd.conf*(5). Changes are
for root and the daemon's own user.

# OPTIONS

*-c*, *--config* _FILE_
	Read this file, which must exist, and not _/etc/rnic/rnicd.conf_.

*--check-config*
	Name the line of each mistake in the file and exit with status 1, or print
	every setting as it is understood.

*--log-level* _LEVEL_
	*off*, *error*, *warning*, *info* or *debug*, in place of the file's.

*--private*
	Serve one user, with no configured link, and exit when idle. *rnicctl run*
	passes this, with the socket.

*--job*
	The same, for *rnicctl run --job* and *rnicctl job start*. On exit, remove the
	job's folder, and keep its explanations in the folder above.

*-h*, *--help*
	Show the options.

*-V*, *--version*
	Show the version.

# SIGNALS

*SIGHUP*
	Read the file again, as *rnicctl reload* does.

*SIGTERM*, *SIGINT*
	Stop. Programs get IBV_EVENT_DEVICE_FATAL first.

# SYSTEMD

*rnicd.socket*
	Starts the service at the first connection.

*rnicd.service*
	Runs the daemon as the user *rnic*, in a sandbox, under a watchdog of 30
	seconds. Enable it to have the links from boot. Journal entries have the
	fields RNIC_VERSION and, where they are about one, RNIC_DEVICE.

*rnic-bind@*_ADDRESS_*.service*
	Hands that PCI function to vfio-pci before the daemon starts, and back when
	it is stopped.

# ENVIRONMENT

*RNIC_RUNTIME_DIR*
	The folder to use in place of _/run/rnic_.

# FILES

_/etc/rnic/rnicd.conf_
	The configuration, which may be absent. A build for another prefix has it
	under that prefix, as *--help* shows.

_/run/rnic/rnicd.sock_
	The socket.

_/run/rnic/explanations.jsonl_
	What *rnicctl explain* shows.

# EXIT STATUS

0 after a clean stop, 1 after a failure, and 2 for a wrong command line.

# SEE ALSO

*rnicctl*(1), *rnicd.conf*(5), *rnic-adapter*(1)
