# Runs pairs of programs that meet through rdma_cm, on the hosts a and b.

load ../wire/hosts

# listens HOST: something listens on an rdma_cm port there.
listens() {
    json_is 'any(.state == "listening")' at "$1" rnicctl -j resource show cm_id
}

listens_or_has_ended() {
    listens "$1" || is_gone "$(pid_of server)"
}

# serve HOST PROGRAM...: starts a server, and waits until it listens.
serve() {
    need "$2"
    spawn_at "$1" server rnicctl run -- "${@:2}"
    wait_until listens_or_has_ended "$1"
}

# visit HOST PROGRAM...: runs a client of that server. Both must succeed.
visit() {
    spawn_at "$1" client rnicctl run -- "${@:2}"
    finish client || fail "the client failed with status $?" || return
    finish server || fail "the server failed with status $?"
}
