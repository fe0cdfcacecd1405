#!/usr/bin/env bats
# What `rnicctl check` prints and writes, and how it ends.

load helpers
load ../cli/schema

@test "the README's example is reported with its file and line, and its twin is not" {
    run -0 rnicctl run -- early-reuse
    run -66 rnicctl check -- early-reuse
    line=$(grep -n ibv_post_send "$RNIC_SOURCE/examples/early_reuse.c" | cut -d: -f1)
    contains "$output" "error: buffer-changed: the 16 bytes at 0x"
    contains "$output" "early_reuse.c:$line"$'\n'
    contains "$(<"$RNIC_SOURCE/README.md")" "main at examples/early_reuse.c:$line"
    contains "$output" "1 error and 0 warnings in 1 run"
    run -0 rnicctl check --runs 3 -- early-reuse wait
    contains "$output" "0 errors and 0 warnings in 3 runs"
}

@test "repeats are grouped, across processes too, and the JSON fits the schema" {
    need /usr/bin/jsonschema
    checked 66 -- sh -c 'check-programs changes_many_sends wrong; check-programs changes_many_sends wrong'
    reported '.findings | length == 1 and .[0].count == 2000 and .[0].processes == 2'
    keep rnicctl.check cat report
    checked 0 -- check-programs leaks wrong
    keep rnicctl.check cat report
    kept_values_fit
}

@test "--runs stops at the first seed that fails, and names it" {
    # shellcheck disable=SC2016 # the inner shell expands it
    run -7 rnicctl check --seed 5 --runs 9 -- sh -c 'send-receive; [ $RNIC_CHECK_SEED != 7 ] || exit 7'
    contains "$output" "in 3 runs"
    contains "$output" "seed 7 failed; --seed 7 tries it again"
}

@test "an error is reported though the program then crashes" {
    checked 66 -- sh -c 'early-reuse; kill -KILL $$'
    reported '.runs[0].signal == 9 and .errors == 1'
    checked 137 -- sh -c 'send-receive; kill -KILL $$'
}

@test "a run that checks nothing, cannot start or is too long fails" {
    run -1 rnicctl check -- true
    contains "$output" "nothing was checked"
    run -127 rnicctl check -- no-such-program
    run -124 rnicctl check --timeout 10ms -- sleep 3600
    contains "$output" "ran out of time"
    # shellcheck disable=SC2016 # the inner shell expands it
    run -124 timeout "$DEADLINE" rnicctl check --timeout 2s -- sh -c 'sleep 3600 & echo $! >left; wait'
    contains "$output" "ran out of time"
    [[ ! -s left ]] || is_gone "$(<left)"
    run -2 rnicctl check --runs 0 -- true
    run ! compgen -G "$RNIC_RUNTIME_DIR/check-*"
}

@test "a file suppresses a rule for a library, function or source file" {
    for line in 'buffer-changed early-reuse' $'\xef\xbb\xbfbuffer-*:main # why\r' '* examples/early_reuse.c' \
        '* ./examples/early_reuse.c' "* $(realpath "$(command -v early-reuse)")"; do
        printf '%s\n\n# a comment\n' "$line" >suppressions
        checked 0 --suppress suppressions -- early-reuse
        reported '.findings == [] and .suppressed == 1'
    done
    printf '%s\n' 'leak early-reuse' 'buffer-changed early' >suppressions
    checked 66 --suppress suppressions -- early-reuse
}

@test "a mistake in that file is named before the program runs" {
    printf '%s\n' 'leak main' 'leek main' >suppressions
    run -2 rnicctl check --suppress suppressions -- touch ran
    contains "$output" "suppressions:2: there is no rule 'leek'"
    echo 'leak early_reuse.c:27' >suppressions
    run -2 rnicctl check --suppress suppressions -- touch ran
    contains "$output" "leave out ':27'"
    echo leak >suppressions
    run -2 rnicctl check --suppress suppressions -- touch ran
    run -2 rnicctl check --suppress missing -- touch ran
    run -1 rnicctl check --junit missing/report.xml -- touch ran
    [[ ! -e ran ]]
}

@test "JUnit and JSON stay well formed for any name of a program" {
    need xmllint
    name=$'<a&"b\e\xff\xef\xbf\xbf>'
    cp "$(command -v early-reuse)" "$name"
    checked 66 --junit report.xml -- "./$name"
    reported '.findings[0].program | startswith("<a&\"b\\x1b\\xff")'
    [[ $(xmllint --xpath 'string(//testcase[failure]/@name)' report.xml) == buffer-changed ]]
    [[ $(xmllint --xpath 'count(//failure) = //testsuite/@failures and
        count(//testcase) = //testsuite/@tests' report.xml) == true ]]
    contains "$(xmllint --xpath 'string(//failure)' report.xml)" early_reuse.c:
}

@test "a program with no symbols is reported by module and offset" {
    strip -o bare "$(command -v early-reuse)"
    run -66 rnicctl check -- ./bare
    contains "$output" "? in bare+0x"
}

@test "a plain run does not load the checker" {
    run -0 rnicctl run -- cat /proc/self/maps
    [[ $output != *librnic-check* ]]
}

@test "the manual and the docs have every rule" {
    checked 0 --junit report.xml -- send-receive
    grep -Po ' name="\K[-a-z]+(?=")' report.xml >rules
    (($(wc -l <rules) > 15))
    while read -r rule; do
        grep -qF "| \`$rule\` |" "$RNIC_SOURCE/docs/check.md"
        grep -qxF "*$rule*" "$RNIC_SOURCE/docs/man/rnicctl-check.1.scd"
    done <rules
}
