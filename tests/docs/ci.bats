# The recipes of docs/ci.md, run as they are written.

load ../cli/helpers
load blocks

# A project whose check moves data, and fails on a daemon that has moved any before.
setup() {
    rnic_setup
    cat >check <<END
#!/bin/sh -e
rnicctl -j stats | jq -e '.[0].port.rx_bytes == 0'
exec "$RNIC_BUILD/examples/send-receive" text
END
    chmod +x check
    printf '%s\n' '.PHONY: check' 'check: ; ./check' >Makefile
}

@test "the first recipe, a server with its client, and a job of several steps" {
    need make rping
    { blocks ci.md sh | head -n 1 && blocks ci.md sh 'A server and its client' &&
        blocks ci.md sh 'Several steps, IDEs and debuggers'; } >script
    run -0 timeout "$DEADLINE" bash -e script
    [[ $output == *"bytes: text"*"40 sends, 10 writes, 10 reads"*PORT_ACTIVE*"rnic0 carried nothing" ]]
}

# As a runner does: each step has a new shell, with the variables that earlier ones wrote.
@test "the steps for GitHub Actions" {
    need make
    export GITHUB_ENV=$PWD/variables
    touch variables
    while read -r step; do
        mapfile -t variables <variables
        env "${variables[@]}" bash -ec "$step" >>steps.log 2>&1 </dev/null 3>&-
    done < <(blocks ci.md yaml | sed -n '/apt-get/d; s/^ *-\? *run: //p')
    grep "it served 1 sends" steps.log
    [[ -z $(find "$RNIC_RUNTIME_DIR" -name 'job-*') ]]
}

@test "CTest and Meson give each test a job" {
    need cmake ctest meson
    hold_daemon
    rnicctl run -- ./check
    echo '#include <unistd.h>
int main(void) { return execl("'"$PWD"'/check", "check", NULL); }' >test.c
    printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(a C)' 'enable_testing()' \
        'add_executable(a test.c)' 'add_test(NAME '{one,two}' COMMAND a)' >CMakeLists.txt
    printf '%s\n' "project('a', 'c')" "a = executable('a', 'test.c')" "test('"{one,two}"', a)" >meson.build
    blocks ci.md sh 'CTest and Meson' >script
    run -0 bash -e script
    [[ $output == *"0 tests failed out of 2"* && $output =~ Ok:\ +2 ]]
}
