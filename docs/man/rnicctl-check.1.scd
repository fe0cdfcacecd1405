rnicctl-check(1) "rnic"

# NAME

rnicctl-check - run a program, and report its verbs mistakes

# SYNOPSIS

*rnicctl* [*-j*] [*-d*] *check* [_OPTION_...] *--* _PROGRAM_ [_ARGUMENT_...]

# DESCRIPTION

*rnicctl check* runs an unmodified program, with all that it starts, in a job of
its own. It reports mistakes even where the run worked, with the program's call
stacks. Build with *-g* for files and lines.

The device is as awkward as the rules allow. It reads buffers and lands data
late, delays and bunches completions, interleaves queue pairs, raises extra
events, grants exactly the sizes asked for, and leaves rubbish in the undefined
fields of a failed completion.

# OPTIONS

*--seed* _N_
	1, the default, is as late as is legal, 2 as early, and others mix the two. A
	seed fixes the device's choices, but not the order in which threads and
	processes run.

*--runs* _N_
	Try this many seeds in turn. Stop at the first that fails, and print it.

*--timeout* _SECONDS_
	End and fail a run that takes longer.

*--suppress* _FILE_
	Each line is a rule, and then a library, function or source file, as in *leak
	libfabric.so*. Findings with that in their stacks are left out. Both parts
	may have shell wildcards, and *#* starts a comment.

*--junit* _FILE_
	Write a JUnit report there too.

*-j*
	Print the report as JSON. The program's output goes to standard error.

*-d*
	Show the whole stacks of warnings.

The options of *rnicctl run* for devices and traffic apply too.

# ERRORS

*buffer-changed*
	The buffer of a send or write changed before the completion that gives it back.

*buffer-written*
	The buffer of a receive, read or atomic was written before its completion.

*region-deregistered*
	A region was deregistered while a request was using it.

*region-unmapped*
	Memory was unmapped while a request was using it.

*unfenced-read*
	A request takes what an unfinished read or atomic brings, with no fence.

*cq-overrun*
	More receives and signalled sends were outstanding than their CQ holds.

*no-signalled-send*
	A post found its send queue full of unsignalled requests.

*receiver-not-ready*
	With _rnr_retry_ 0, a send was posted before its receive.

*mtu-mismatch*
	The ends of a connection have different path MTUs.

*psn-mismatch*
	One end sends from another PSN than the other expects.

*read-resources*
	One end reads with a _max_rd_atomic_ above the other's _max_dest_rd_atomic_.

*missed-event*
	A thread waits on a channel with no CQ armed, or without having polled for
	what may have completed before the arming.

*unacknowledged-event*
	An object was destroyed, or the program ended, with events not acknowledged.

# WARNINGS

*unconfirmed-send*
	A send's memory was reused before its completion, where a reply may have
	proved that it had arrived.

*shared-buffer*
	A posted receive's buffer was written and sent from.

*queue-limit*
	A post was refused for passing the sizes that the program asked for.

*leak*
	An object was left when its device was closed or the program ended.

*not-on-mana*
	The program used what MANA hardware lacks.

# EXIT STATUS

66 if an error was found. Otherwise 124 if a run took too long, 1 if the program
succeeded and opened no device, and else the program's own, or 128 plus its
signal.

# EXAMPLE

```
rnicctl check --runs 5 --junit check.xml --force-rdma -- mpiexec -n 4 ./solver
```

# SEE ALSO

*rnicctl*(1), *ibv_post_send*(3), *ibv_poll_cq*(3), *ibv_get_cq_event*(3)
