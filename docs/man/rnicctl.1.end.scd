# EXIT STATUS

[[ 0
:[ Done.
|  1
:  Failed.
|  2
:  The command line is wrong.
|  3
:  No daemon answers.
|  4
:  Not permitted.

Once *run* has started its program, the status is the program's: 126 if it
cannot be run, and 127 if it is not found. With *--expect-traffic* it is 1 if
the program succeeded and nothing went by RDMA.

# ENVIRONMENT

*RNIC_SOCKET*
	The daemon's socket, in place of the search. *run* sets it for its program.

*RNIC_RUN*, *RNIC_GUEST_SOCKET*, *RNIC_JOB*
	The run's key, the socket for a program that has left root, and the job's
	folder. *run* and *job start* set them; pass them on with the environment.

*RNIC_RUNTIME_DIR*
	The folder for sockets, a private daemon's log, and explanations. Without
	it, the system daemon has _/run/rnic_, and private ones
	_$XDG_RUNTIME_DIR/rnic_ or else _/tmp/rnic-UID_.

*RNIC_LOG_LEVEL*
	The log level of a private daemon that *run* starts.

*NO_COLOR*
	Turns colour off, which is otherwise used on a terminal.

# FILES

_/usr/share/rnic/schema.json_
	The JSON Schema of everything that *-j* prints.

# SEE ALSO

*rnicctl-check*(1), *rnicd*(8), *rnicd.conf*(5), *rnic-adapter*(1), *rdma*(8)
