rnicctl(1) "rnic"

# NAME

rnicctl - run verbs programs on rnic, and manage and watch its devices

# SYNOPSIS

*rnicctl* [_OPTION_...] _COMMAND_ [_ARGUMENT_...]

# DESCRIPTION

*rnicctl* talks to *rnicd*(8): to your private daemon if one is running, and
otherwise to the system's. Its commands follow those of *rdma*(8).

Commands and keywords may be in any letter case, and cut short as long as that
is unambiguous. A keyword's dashes are optional, and its value follows a space
or *=*. *show* may be left out. Sizes take K, M, G and T, for powers of 1024.
Times are in seconds, or take ms or us.

Results go to standard output, and messages to standard error. In text that
comes from others, such as a process's name, control characters and invalid
UTF-8 are written as \\xNN.

Anyone who may connect can read. Changing a device is for root and the
daemon's own user.

