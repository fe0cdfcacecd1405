# Turns an array of samples into rows. A row's first side is ours, and each other side has the
# ratio of ours to it, taken round by round.

def spread:
    sort | {median: ((.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2), least: .[0], most: .[-1]};

def in_order_by(f): to_entries | group_by(.value | f) | sort_by(.[0].key) | map(map(.value));

def judged($row; $side):
    .median as $ratio
    | . + ([$targets[0][] | select(.row == $row and .side == $side)
            | {target: del(.row, .side), met: ($ratio >= (.at_least // 0) and $ratio <= (.at_most // infinite))}
           ][0] // {});

in_order_by(.row) | map(
    .[0].row as $row
    | in_order_by(.side)
    | (.[0] | map(.value)) as $ours
    | {$row, unit: .[0][0].unit, sides: [
        to_entries[] | .key as $place | .value | .[0].side as $side
        | {$side, rounds: length, value: (map(.value) | spread)}
        + (map(.cpu_ns_per_byte // empty) | if length > 0 then {cpu_ns_per_byte: spread.median} else {} end)
        + if $place == 0 then {} else
            {ratio: ([$ours, map(.value)] | transpose | map(select(all) | .[0] / .[1]) | spread | judged($row; $side))}
          end
    ]}
)
