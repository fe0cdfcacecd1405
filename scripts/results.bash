# Collects the TAP of several runners into one count, for the scripts that source this file.

results=$(mktemp)
trap 'rm -f "$results"' EXIT

# record NAME COMMAND...: a check that is no test suite counts as one test.
record() {
    local started=$SECONDS verdict=ok
    echo "== $1"
    "${@:2}" || verdict='not ok'
    echo "$verdict - $1" >>"$results"
    echo "== $1: $verdict after $((SECONDS - started)) s"
}

# require NAME COMMAND...: a step that tests need, which counts only if it fails.
require() {
    "${@:2}" && return
    echo "not ok - $1" >>"$results"
    return 1
}

# A runner that fails without a failed test, by a crash or a timeout, is a failure of its own.
add_tap() {
    local name=$1 status=$2 tap
    tap=$(awk '/^(not )?ok([^a-z]|$)/ { print; failed = /^not/; next } failed && /^#/')
    echo "$tap" >>"$results"
    if [[ -z $tap ]] || { ((status)) && [[ $tap != *'not ok'* ]]; }; then
        echo "not ok - $name ran to its end" >>"$results"
    fi
}

# record_tap NAME COMMAND...: a command that prints TAP.
record_tap() {
    local log status=0
    log=$(mktemp)
    echo "== $1"
    "${@:2}" | tee "$log" || status=$?
    add_tap "$1" "$status" <"$log"
    rm "$log"
}

# record_meson FOLDER [MESON TEST ARGUMENT...]
record_meson() {
    local log=$1/meson-logs/testlog.json status=0
    echo "== meson test -C $*"
    rm -f "$log"
    meson test -C "$1" --no-rebuild --print-errorlogs "${@:2}" || status=$?
    # Meson leaves out the comments in which a failed TAP test says why.
    jq -r '.name as $name | select(.result != "OK") | .stdout // "" | split("\n")[]
        | select(test("^(not ok|#)")) | "\($name): \(.)"' "$log" || true
    add_tap "meson test" "$status" < <(jq -r '
        .name as $name
        | (.stdout // "" | split("\n")[] | select(test("^((not )?ok\\b|#)"))
           | sub("^(?<not>(not )?)ok *[0-9]* *(- )?"; "\(.not)ok - \($name): ")),
          (select(.result != "OK" and .result != "SKIP" and (.stdout // "" | contains("not ok") | not))
           | "not ok - \($name): \(.result)")' "$log")
}

# Lists what did not pass with the first lines of why, prints the count, and fails if anything failed.
conclude() {
    awk '
        /^not ok/ { failed++; lines = 0; print "FAILED " substr($0, 8); next }
        /^#/ { if (lines++ < 80) print "    " $0; next }
        /^ok.*# *[Ss][Kk][Ii][Pp]/ { skipped++; print "SKIPPED " substr($0, 4); next }
        /^ok/ { passed++ }
        END {
            printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
            exit failed || !passed || (skipped && ENVIRON["CI"] == "true")
        }' "$results"
}
