# The completions, in the real shells.
# shellcheck disable=SC2016 # the shells under test expand these

load ../cli/helpers

COMPLETIONS=$RNIC_SOURCE/completions

# What is typed before Tab, and the line that it becomes.
CASES=(
    'rnicctl doc|rnicctl doctor'
    'rnicctl -j link del|rnicctl -j link delete'
    'rnicctl li delete sec|rnicctl li delete second'
    'rnicctl link add x type vfio-|rnicctl link add x type vfio-user'
    'rnicctl link add x type soft net|rnicctl link add x type soft netdev'
    'rnicctl resource show cm|rnicctl resource show cm_id'
    'rnicctl stats --prom|rnicctl stats --prometheus'
    'rnicctl --pret|rnicctl --pretty'
    'rnicctl help mon|rnicctl help monitor'
    'rnicctl call daemon.sta|rnicctl call daemon.status'
    'rnicctl capture second -w rnicd.co|rnicctl capture second -w rnicd.conf'
    'rnicctl run -- ibv_asyncw|rnicctl run -- ibv_asyncwatch'
    'rnicctl run --private rnicctl doc|rnicctl run --private rnicctl doctor'
    'rnicctl status rnicd.co|rnicctl status rnicd.co'
)

setup() {
    rnic_setup
    start_rnicd '[link first]' '[link second]'
    export HOME=$PWD
}

# completes COMMAND...: the command reads what is typed, and prints what each line becomes.
completes() {
    printf '%s\n' "${CASES[@]%|*}" | "$@" | sed 's/ $//' >actual
    printf '%s\n' "${CASES[@]#*|}" | diff - actual
}

complete_in_bash() {
    cat >bashrc <<END
source /usr/share/bash-completion/bash_completion
source '$COMPLETIONS/rnicctl.bash'
bind -x '"\C-t": printf "%s\n" "\$READLINE_LINE" >>completed; READLINE_LINE='
PS1='\$(touch prompted)'
END
    { wait_until test -e prompted && sed 's/$/\t\x14/' && echo exit; } |
        on_terminal 'bash --rcfile bashrc -i' >screen
    cat completed
}

# fish can say its candidates without a terminal. Only a single one completes the word.
complete_in_fish() {
    fish --no-config -c 'source $argv[1]
        while read -l line
            set -l found (complete --do-complete=$line | string replace -r "\t.*" "")
            if test (count $found) = 1
                string replace -r -- "[^ ]*\$" $found $line
            else
                echo $line
            end
        end' "$COMPLETIONS/rnicctl.fish"
}

@test "bash completes commands, keywords, live names, files and programs" {
    completes complete_in_bash
}

@test "zsh completes commands, keywords, live names, files and programs" {
    need zsh
    completes timeout "$DEADLINE" zsh -f "$BATS_TEST_DIRNAME/complete.zsh" "$COMPLETIONS"
}

@test "fish completes commands, keywords, live names, files and programs" {
    need fish
    completes complete_in_fish
}

@test "every command and keyword that help shows is offered" {
    while read -ra words; do
        rnicctl --complete "${words[@]::${#words[@]}-1}" '' | grep -q "^${words[-1]}"$'\t'
        rnicctl help "${words[@]}" | grep -Eo '^  -[-a-z]+' | while read -r keyword; do
            rnicctl --complete "${words[@]}" - | grep -q -- "^$keyword"$'\t'
        done
    done < <(command_names)
}

@test "interfaces are offered, and nothing after a mistake or with no daemon" {
    rnicctl --complete run --netdev '' | grep -qx lo
    [[ -z $(rnicctl --complete frob '') ]]
    [[ -z $(RNIC_SOCKET=$PWD/none rnicctl --complete link delete '' 2>&1) ]]
}
