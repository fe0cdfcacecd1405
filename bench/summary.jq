# Turns an array of samples into rows, one for each daemon. A row's first side is ours, and each
# other side has the ratio of ours to it, taken round by round.

def spread:
    sort | {median: ((.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2), least: .[0], most: .[-1]};

def in_order_by(f): to_entries | group_by(.value | f) | sort_by(.[0].key) | map(map(.value));

def judged($row; $side; $daemon):
    .median as $ratio
    | . + ([$targets[0][] | select(.row == $row and .side == $side and (.daemon // $daemon) == $daemon)
    | {target: del(.row, .side, .daemon), met: ($ratio >= (.at_least // 0) and $ratio <= (.at_most // infinite))}
           ][0] // {});

# A sample that names no daemon is a peer of each.
def for_each_daemon:
    map(.daemon //= "") as $samples
    | ($samples | map(.daemon) | unique - [""] | if . == [] then "" else .[] end) as $daemon
    | $samples | map(select(.daemon == $daemon or .daemon == "") | .daemon = $daemon);

# The guest's samples all come in the first round, in order.
def ratios($ours):
    group_by(.round)[] | .[0].round as $round
    | [($ours | map(select(.round == $round).value)), map(.value)] | transpose[]
    | select(all and .[1] != 0) | .[0] / .[1];

in_order_by(.row) | map(
    for_each_daemon
    | .[0] as {$row, $daemon, $unit}
    | in_order_by(.side)
    | .[0] as $ours
    | {$row, $daemon, $unit, sides: [
        to_entries[] | .key as $place | .value | .[0].side as $side
        | {$side, rounds: length, value: (map(.value) | spread)}
        + (map(.cpu_ns_per_byte // empty) | if length > 0 then {cpu_ns_per_byte: spread.median} else {} end)
        + ([select($place > 0) | ratios($ours)] | if length > 0 then {ratio: (spread | judged($row; $side; $daemon))} else {} end)
    ]}
)
