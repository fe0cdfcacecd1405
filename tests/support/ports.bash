# Finds free TCP ports and listening ones.

# is_listening PORT [PID]: a TCP socket listens there, in that process's network namespace.
is_listening() {
    grep -Eqs "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ 0A " "/proc/${2:-self}"/net/tcp{,6}
}

# Prints a TCP port that nothing uses, from below the range that the kernel hands out.
free_port() {
    local port
    while port=$((10000 + SRANDOM % 20000)); do
        grep -qs ":$(printf %04X "$port") " /proc/net/tcp{,6} || break
    done
    echo "$port"
}
