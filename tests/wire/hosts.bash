# Two hosts, a and b: network namespaces of an ordinary user, each with an eth0 on one veth pair.
# Host a is 192.0.2.1 and 2001:db8::1, and b is 192.0.2.2 and 2001:db8::2.
# With AS_ROOT set they are root's, for what the kernel lets nobody else do.

load ../support/helpers

HOLD=(sh -c 'echo held && exec sleep 3600')

# enter HOST: sets ADMIN to a prefix that runs a program there as its administrator, and USER_AT to
# one that runs it with no capability.
enter() {
    ADMIN=(nsenter --target "$(pid_of "$1")" --net --preserve-credentials)
    [[ ${AS_ROOT:-} ]] || ADMIN+=(--user)
    USER_AT=("${ADMIN[@]}" setpriv --bounding-set=-all --inh-caps=-all)
    # A host with a folder of its own has a system daemon that the other does not see.
    [[ ! -d $RNIC_RUNTIME_DIR/$1 ]] || USER_AT+=(env "RNIC_RUNTIME_DIR=$RNIC_RUNTIME_DIR/$1")
}

# configure HOST COMMAND...
configure() {
    enter "$1"
    "${ADMIN[@]}" "${@:2}"
}

# at HOST COMMAND...
at() {
    enter "$1"
    "${USER_AT[@]}" "${@:2}"
}

# spawn_at HOST NAME PROGRAM...
spawn_at() {
    enter "$1"
    spawn "$2" "${USER_AT[@]}" "${@:3}"
}

# make_namespaces HOST...: a, and these others, with no interfaces yet.
make_namespaces() {
    need ip nsenter setpriv
    need_namespaces
    local owner=(--map-root-user)
    [[ ! ${AS_ROOT:-} ]] || owner=()
    spawn a unshare "${owner[@]}" --net "${HOLD[@]}"
    wait_until grep -qx held a.log
    enter a
    local host
    for host in "$@"; do
        spawn "$host" "${ADMIN[@]}" unshare --net "${HOLD[@]}"
        wait_until grep -qx held "$host.log"
    done
}

# make_hosts [MTU]
make_hosts() {
    make_namespaces b
    configure a ip link add eth0 type veth peer name eth0 netns "$(pid_of b)"
    local host number=0
    for host in a b; do
        number=$((number + 1))
        configure "$host" ip -batch - <<END
link set lo up
link set eth0 mtu ${1:-9000} addrgenmode none
address add 192.0.2.$number/24 dev eth0
address add 2001:db8::$number/64 dev eth0 nodad
link set eth0 up
END
    done
}

# start_device HOST [RUN OPTION...]: gives the host an rnic0 on eth0 until the test ends.
start_device() {
    spawn_at "$1" "device-$1" rnicctl run --netdev eth0 "${@:2}" -- "${HOLD[@]}"
    wait_until grep -qx held "device-$1.log"
    wait_until json_is '.[0].state == "ACTIVE"' at "$1" rnicctl -j link show
}

# gid_at HOST ADDRESS-PREFIX
gid_at() {
    at "$1" rnicctl -j gid show | jq -e --arg prefix "$2" \
        'map(select(.address | startswith($prefix)))[0].index'
}

# across 4|6 GID-OPTION PROGRAM [OPTION...]: a server on a and its client on b.
across() {
    local prefix=192.0.2. server
    [[ $1 == 4 ]] || prefix=2001:db8::
    enter a
    server=("${USER_AT[@]}" rnicctl run -- "${@:3}" "$2" "$(gid_at a $prefix)")
    enter b
    pair 18515 "${server[@]}" --- \
        "${USER_AT[@]}" rnicctl run -- "${@:3}" "$2" "$(gid_at b $prefix)" 192.0.2.1
}

# exchange_across 4|6 [OPTION...]: bytecheck, with a timeout that a busy machine does not exceed.
exchange_across() {
    across "$1" -g bytecheck --events --ack-timeout 18 "${@:2}"
}

# counter HOST NAME
counter() {
    at "$1" rnicctl -j stats | jq -e ".[0].port.$2"
}

# counters_are HOST FILTER
counters_are() {
    json_is ".[0].port | $2" at "$1" rnicctl -j stats
}
