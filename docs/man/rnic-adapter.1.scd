rnic-adapter(1) "rnic"

# NAME

rnic-adapter - a software MANA PCI function, served over vfio-user

# SYNOPSIS

*rnic-adapter* (*--socket* _PATH_ | *--fd* _N_) [_OPTION_...]

# DESCRIPTION

*rnic-adapter* behaves as a Microsoft Azure Network Adapter, and carries RDMA
as RoCEv2. *rnicd*(8) starts one for each soft link. Start one yourself to give
it to a QEMU guest, or to a link of type *vfio-user*.

Programs on one host move their own data, through rings in shared memory that
the adapter gives them. It carries their packets to and from the network, and
all of a guest's traffic.

# OPTIONS

*--socket* _PATH_
	Listen there, and serve one client at a time.

*--fd* _N_
	Serve the client on this connected socket, and exit when it leaves.

*--control* _PATH_
	Also listen there for lines of JSON that set faults and raise events, for
	when the client is QEMU.

*--tap* _IF_
	Send and receive Ethernet frames on this TAP interface.

*--udp* _IF_
	Carry RoCEv2 on UDP port 4791 of this interface.

*--mac* _ADDRESS_
	The port's MAC address. The default is random.

*--no-extensions*
	Offer only what MANA hardware has.

*--grudging*
	Offer the least on which Linux's drivers work.

*--no-rdma*
	Offer only the Ethernet device.

*--vports* _N_
	Virtual Ethernet ports, from 1, which is the default, to 8.

*--device-id* _ID_
	*00ba*, a virtual function, which is the default; or *00b9* or *00c1*, a
	physical one.

*--max-page-size* _N_
	The largest page of a DMA region, from 4K to 2G, which is the default.

*--vectors* _N_
	MSI-X vectors, from 2 to 2048. The default is 1024.

*--trace* _FILE_
	Record every PF command and work request, as lines of JSON.

*--log-level* _LEVEL_
	*error*, *warning* (the default), *info*, which says why requests are
	refused, or *debug*.

*-h*, *--help*
	Show the options.

*-V*, *--version*
	Show the version.

# EXAMPLE

As root, with *rnicd* running:

```
rnic-adapter --socket /run/mana.sock &
rnicctl link add rnic1 type vfio-user socket /run/mana.sock
```

# SEE ALSO

*rnicd*(8), *rnicctl*(1)
