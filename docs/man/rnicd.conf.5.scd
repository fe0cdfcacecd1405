rnicd.conf(5) "rnic"

# NAME

rnicd.conf - the links and limits of rnicd

# DESCRIPTION

_/etc/rnic/rnicd.conf_ has sections in brackets, and under each, lines of
_key_ *=* _value_. With no file, or no link in it, the daemon makes one
software adapter, *rnic0*, that is local to the host.

A comment begins with *#* or *;*, at the start of a line or after a space.
Keys, sections and fixed words may be in any letter case, with *-* for *\_*.
Names of links, interfaces, groups and files are taken as they are, and may be
in quotes. The file is UTF-8, with any line ending and an optional byte-order
mark. Sizes take K, M, G and T, for powers of 1024.

An unknown or repeated key is a mistake. The file may have 1 MiB and 64 links,
and a setting 199 bytes. *rnicd --check-config* names the line of each mistake.

*rnicctl reload* replaces only the links whose settings have changed, and
leaves those added by hand. After a mistake nothing changes, and if a changed
link cannot start, its old settings are put back. At start, a link that cannot
start is logged and shown by *rnicctl status*, and each reload tries it again.

# THE DAEMON SECTION

*format_version*
	The format of this file. The only one, and the default, is 1.

*log_level*
	*off*, *error*, *warning*, *info* (the default) or *debug*.

# THE LIMITS SECTION

These hold for each user. A lower limit takes nothing from those who have it.

*max_connections*
	To the socket. The default is 1024.

*max_message_bytes*
	Of one request, from 4K to 1G. The default is 1M.

*max_nesting*
	Of a request's objects and arrays, from 8 to 256. The default is 16.

*max_unread_bytes*
	Of answers and events not yet read, from 64K. The connection that passes it
	is closed. The default is 256M.

*max_contexts*
	Open devices. The default is 1024.

*max_objects*
	Queue pairs, regions and all other verbs objects. The default is 262144.

*max_registered_bytes*
	Of memory regions. The default is 1T.

*max_queue_bytes*
	Of work and completion queues. The default is 32G.

# LINK SECTIONS

Each begins *[link* _NAME_*]*. The name has up to 31 letters, digits, *\_*, *-*
and *.*, and begins with neither of the last two.

*type*
	*soft* (the default) for a software adapter that the daemon starts, *vfio*
	for a PCI function, or *vfio-user* for an adapter that is running already.

*netdev*
	The interface whose addresses, MTU and state the link takes. Without it a
	software adapter is local to the host, and a PCI function takes the
	interface that has its MAC address.

*pci*
	For *vfio*: the function's address. It must be bound to vfio-pci.

*iommu*
	For *vfio*: *auto* (the default), *iommufd*, *type1* or *none*. With *none*
	nothing protects the host's memory from the function's users.

*group*
	For *vfio*: the name or number of the group that may open it, beside root
	and the daemon's user. Its members can reach each other's registered memory.

*socket*
	For *vfio-user*: the path where the adapter listens. The service cannot see
	_/tmp_ or _/home_.

*extensions*
	For *soft*: *no* offers only what MANA hardware has. The default is *yes*.

*max_page_size*
	The largest page of a memory region, a power of two from 4K.

*vectors*
	For *soft*: the number of interrupt vectors, from 2 to 2048.

*command_timeout_ms*
	How long the adapter has to answer a command, up to 600000. The default is
	10000 on a *soft* link, and 30000 on the others.

# EXAMPLE

```
[limits]
max_registered_bytes = 64G

[link rnic0]
netdev = eth0

[link mana0]
type = vfio
pci = 7870:00:00.0
group = 990
```

# SEE ALSO

*rnicd*(8), *rnicctl*(1)
