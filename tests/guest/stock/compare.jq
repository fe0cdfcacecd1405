# Compares the traces $linux and $ours, and prints each difference that $listed does not explain, and
# each listed one that is not there.
include "fields";

def differences($linux; $ours):
    if ($linux | map(.name)) != ($ours | map(.name)) then
        "the records differ:\nLinux: \($linux | map(.name) | join(" "))\nours:  \($ours | map(.name) | join(" "))"
        | error
    else
        range($linux | length) as $i | $linux[$i] as $left | $ours[$i] as $right
        | ($left.fields + $right.fields | keys[]) as $field
        | select($left.fields[$field] != $right.fields[$field])
        | "\($left.name) \($field | sub("@.*"; "")) \($left.fields[$field]) \($right.fields[$field])"
    end;

($listed | split("\n") | map(select(test("^[a-z]")))) as $explained
| ($linux | program) as $theirs
| ([differences($theirs; $ours | program)] | unique) as $found
| ($found - $explained | .[] | "not explained: \(.)"),
  ($explained - $found | .[] | "listed, but not found: \(.)"),
  "compared \($theirs | length) records, \($theirs | map(.fields | length) | add) fields"
