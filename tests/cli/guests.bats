# Root's private daemon serves its own programs after they change user, and no stranger.
# shellcheck disable=SC2016 # the programs' shells expand these

load helpers

setup() {
    rnic_setup
    ((EUID == 0)) || skip "only root can become another user, and the quick suites need no root"
}

# as_stranger REQUESTS: prints what a guests' socket answers a user with no run.
as_stranger() {
    setpriv --reuid 65533 --regid 65533 --clear-groups \
        socat -t "$DEADLINE" - "UNIX-CONNECT:$(<guest-socket)" <<<"$1"
}

@test "a child that leaves root before it opens the device moves data, in a run and in a job" {
    [[ $(rnicctl run --expect-traffic -- leaver 65534) == "user 65534: 4: ACTIVE" ]]
    rnicctl run --job --expect-traffic -- sh -c 'leaver 65534 && echo "$RNIC_GUEST_SOCKET" >guest-socket'
    [[ ! -e $(dirname "$(<guest-socket)") ]]
}

@test "another user is kept out with no key, a wrong one, or that of a run that has ended" {
    hold_daemon
    ended=$(rnicctl run -- sh -c 'echo "$RNIC_GUEST_SOCKET" >guest-socket; echo "$RNIC_RUN"')
    wait_until json_is '.error.data.name == "EPERM"' as_stranger "$(request run.join "{\"key\": \"$ended\"}")"
    json_is '.error.message == "this is another user'\''s private daemon"' as_stranger "$(request dev.list)"
    for key in '' "$ended" '${RNIC_RUN%????????}00000000'; do
        run -1 rnicctl run -- sh -c "leaver 65534 RNIC_RUN=$key"
        contains "$output" device
    done
}

@test "a guest is no administrator" {
    spawn held rnicctl run -- sh -c 'echo "$RNIC_GUEST_SOCKET" >guest-socket; echo "$RNIC_RUN"; exec sleep 3600'
    wait_until test -s held.log
    as_stranger "$(request run.join "{\"key\": \"$(<held.log)\"}" && request dev.list && request daemon.stop)" >answers
    json_is '.[1].result[0].device == "rnic0" and .[2].error.data.name == "EPERM"' jq -s . answers
}
