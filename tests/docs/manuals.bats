# Holds the manual pages and the operators' docs to the programs.
# shellcheck disable=SC2016 # backquotes are Markdown's

load ../cli/helpers
load blocks

# page NAME: prints it as text, on lines that are not broken. It fails on any warning.
page() {
    LC_ALL=C MANWIDTH=2000 man --warnings --local-file "$RNIC_BUILD/docs/man/$1" 2>warnings
    [[ ! -s warnings ]] || fail "$(<warnings)"
}

@test "rnicctl(1) has every command as help gives it" {
    page rnicctl.1 >manual
    while read -ra words; do
        grep -qF "$(rnicctl help "${words[@]}" | sed -n 's/^Usage: //p')" manual
    done < <(command_names)
}

@test "the pages of rnicd and rnic-adapter have the options that their help has" {
    for name in rnicd.8 rnic-adapter.1; do
        page "$name" >manual
        diff <("${name%.*}" --help | grep -Po '^ +(-., )?\K--[-a-z]+' | sort) \
            <(grep -Po '^ {7}(-., )?\K--[-a-z]+' manual | sort)
    done
}

@test "rnicd.conf(5) has each setting and the limits' defaults, and the docs' examples are accepted" {
    page rnicd.conf.5 >manual
    diff <(sed -n 's/^    {"\([a-z_]*\)", .*/\1/p' "$RNIC_SOURCE/src/driver/config/settings.c") \
        <(grep -Po '^ {7}\K[a-z_]+$' manual)
    { echo '[limits]' && sed -n '/^THE LIMITS/,/^LINK/p' manual |
        awk '/^ +max_[a-z_]+$/ { key = $1 } /The default is/ { sub(/\.$/, ""); print key " = " $NF }'; } >defaults.conf
    (($(wc -l <defaults.conf) > 8))
    diff <(rnicd --check-config defaults.conf) <(rnicd --check-config /dev/null)
    sed -n '/^EXAMPLE/,/^SEE/s/^  *//p' manual >example.conf
    contains "$(rnicd --check-config example.conf)" mana0
    blocks operating.md ini | sed 's/= rdma/= root/' >example.conf
    contains "$(rnicd --check-config example.conf)" mana0
}

@test "the socket's page and the schema have the operators' methods, with their access rights" {
    start_rnicd
    rnicctl call daemon.methods >methods
    awk -F ' *[|] *' '$2 ~ /^`[a-z]+\.[a-z_]+`$/ { gsub(/`/, ""); print $2, $4 ? "admin" : "anyone" }' \
        "$RNIC_SOURCE/docs/socket.md" | sort >documented
    jq -r --slurpfile schema "$RNIC_SOURCE/docs/schema.json" \
        '.[] | select(.access == "admin" or $schema[0]."$defs"[.name]) | "\(.name) \(.access)"' methods |
        sort | diff documented -
}

@test "the docs' commands for watching and debugging work as written" {
    start_rnicd
    { blocks operating.md sh Watching && blocks operating.md sh 'When something fails'; } >script
    blocks socket.md sh | sed "s|/run/rnic|$RNIC_RUNTIME_DIR|" >>script
    (($(wc -l <script) > 10))
    bash -exo pipefail script
}

@test "each example in the help is a command line that rnicctl understands" {
    count=0
    while read -ra words; do
        example=$(rnicctl help "${words[@]}" | sed -n 's/^Example: rnicctl //p')
        [[ -n $example ]] || continue
        # The words are read, and the version then printed in place of running them.
        eval "rnicctl --version $example"
        count=$((count + 1))
    done < <(command_names)
    ((count > 10))
}

@test "the demo installs what Debian's build needs, and the programs that it shows" {
    lists=$RNIC_SOURCE/scripts/packages
    grep -x 'install_packages build demo' "$RNIC_SOURCE/scripts/demo"
    while read -r package; do
        grep -qx "$package" "$lists/build.txt" || fail "build.txt lacks $package"
    done < <(sed -n '/^Build-Depends/,/^Standards/p' "$RNIC_SOURCE/debian/control" | grep -o 'lib[-a-z0-9]*-dev')
    run -1 grep -Ex 'bats|check|tshark|spin|zsh|fish|python3-.*' "$lists/build.txt" "$lists/demo.txt"
}
