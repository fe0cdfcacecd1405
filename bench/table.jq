# Prints the summary as tab-separated lines.

def short:
    if . == 0 then 0 else pow(10; 2 - (fabs | log10 | floor)) as $scale
    | if $scale > 1 then (. * $scale | round) / $scale else round end end;

def shown: if . then "\(.median | short) (\(.least | short)-\(.most | short))" else "" end;

def verdict:
    if .target then
        (.target | if .at_least then ">= \(.at_least)" else "<= \(.at_most)" end)
        + if .met then " met" else " MISSED" end
    else "" end;

["ROW", "DAEMON", "SIDE", "MEDIAN (RANGE)", "UNIT", "CPU NS/B", "FIRST SIDE / THIS", "TARGET"],
(.rows[] | . as {$row, $daemon, $unit} | .sides | to_entries[]
 | (if .key == 0 then [$row, $daemon] else ["", ""] end)
 + (.value | [.side, (.value | shown), $unit, (.cpu_ns_per_byte | if . then short else "" end),
              (.ratio | shown), (.ratio | verdict)]))
| @tsv
