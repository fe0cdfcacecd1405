# Programs that are built or started in unusual ways find the device, or the run says why not.
# shellcheck disable=SC2016 # the programs' shells expand these

load helpers

EXAMPLE=("$RNIC_SOURCE"/examples/{send_receive,loopback}.c -libverbs)
OWN=$BATS_TEST_DIRNAME/own_verbs.c

@test "a program built with AddressSanitizer runs, whoever sets its options" {
    need cc
    cc -fsanitize=address -o plain "${EXAMPLE[@]}"
    echo 'const char *__asan_default_options(void) { return "verbosity=0"; }' >options.c
    cc -fsanitize=address -o defaults options.c "${EXAMPLE[@]}"
    # Its fixed layout collides with the widest address randomisation.
    run=(rnicctl run --expect-traffic --)
    ! setarch -R true || run=(setarch -R "${run[@]}")
    "${run[@]}" ./plain text
    "${run[@]}" env ASAN_OPTIONS=verbosity=0 ./plain text
    "${run[@]}" ./defaults text
}

# An rdma-core of the future in lib/, with a device of its own, and a vendor library that needs it.
build_own_rdma_core() {
    need cc
    mkdir lib
    echo 'IBVERBS_1.1 { ibv_*; }; IBVERBS_PRIVATE_999 { verbs_*; };' >map
    cc -shared -fPIC -DVERBS -o lib/libibverbs.so.1 "$OWN" -Wl,-soname,libibverbs.so.1,--version-script=map
    cc -shared -fPIC -DVENDOR -o lib/libvendor.so "$OWN" lib/libibverbs.so.1 -Wl,-z,now
}

sees_both() {
    [[ $("$@") == own0 ]] || fail "without rnic: $("$@" 2>&1)" || return
    diff <(printf '%s\n' rnic0 own0) <(rnicctl run -- bash -c '"$@" && echo' bash "$@" | head -n -1)
}

@test "a program keeps its own rdma-core, by RPATH, RUNPATH or LD_LIBRARY_PATH" {
    build_own_rdma_core
    link=(cc -DLINKED "$OWN" -Llib -lvendor -l:libibverbs.so.1)
    "${link[@]}" -o rpath -Wl,--disable-new-dtags,-rpath,'$ORIGIN/lib'
    "${link[@]}" -o runpath -Wl,--enable-new-dtags,-rpath,'$ORIGIN/lib'
    "${link[@]}" -o bare
    sees_both ./rpath
    sees_both ./runpath
    sees_both env LD_LIBRARY_PATH=lib ./bare
}

@test "so does a plug-in, and a program that opens the library by name or by path" {
    build_own_rdma_core
    runpath='-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib'
    cc -shared -fPIC -DLINKED -o lib/plugin.so "$OWN" -Llib -lvendor -l:libibverbs.so.1 -Wl,-rpath,'$ORIGIN'
    cc -DHOST -o host "$OWN" "$runpath"
    cc -D_GNU_SOURCE -DLATE -o late "$OWN" "$runpath"
    sees_both ./host
    sees_both ./late libibverbs.so.1
    sees_both ./late "$PWD/lib/libibverbs.so.1"
    run -1 rnicctl run -- ./late "$PWD/libibverbs.so.1"
    contains "$output" "No such file"
}

@test "a child whose LD_PRELOAD is set anew keeps the device, and its own preload" {
    run -0 rnicctl run -- sh -c 'LD_PRELOAD=libm.so.6 sh -c "ibv_devices; printenv LD_PRELOAD"'
    [[ $output == *rnic0*libm.so.6:*/librnic.so ]]
    run -0 rnicctl run -- /usr/bin/python3 -c 'import os
environment = {k: v for k, v in os.environ.items() if k != "LD_PRELOAD"}
os.waitpid(os.posix_spawnp("ibv_devices", ["ibv_devices"], environment), 0)
os.environ.clear()
import ctypes
count = ctypes.c_int()
ctypes.CDLL("libibverbs.so.1").ibv_get_device_list(ctypes.byref(count))
print("after clearing:", count.value > 0)'
    [[ $output == *rnic0*"after clearing: True" ]]
}

@test "a static program, and one with an emptied environment, are named with the cause" {
    need cc
    echo 'int main(void) { return 0; }' | cc -static -xc -o static -
    refuses 0 "./static cannot see rnic's devices: it is linked statically" run ./static
    refuses 0 "./static cannot see rnic's devices" run -- sh -c './static; true'
    refuses 0 "/true cannot see rnic's devices: its environment was emptied" run -- env -i true
    refuses 0 "RNIC_SOCKET was taken" run --job -- env -u RNIC_SOCKET true
    # Beside a program that does use the device, it matters only if the run fails.
    run -0 rnicctl run -- sh -c './static; ibv_devinfo'
    [[ $output != *static* ]]
    run -1 rnicctl run -- sh -c './static; ibv_devinfo; false'
    contains "$output" "linked statically"
    [[ -z $(rnicctl run -- sh -c 'rnicctl run --job true' 2>&1) ]]
}

@test "a setuid program is named, where the bit has its effect" {
    ((EUID != 0)) || cannot_run "root is changed by no setuid program"
    [[ -u $(command -v mount) ]] || cannot_run "mount is not setuid"
    run -0 rnicctl run -- mount --version
    if LD_SHOW_AUXV=1 mount --version | grep -q AT_SECURE; then
        [[ $output != *setuid* ]]
    else
        contains "$output" "mount cannot see rnic's devices: it is setuid"
    fi
}
