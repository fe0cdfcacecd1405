# Compares the traces $linux and $ours from a function's reset to the end of its first program, and
# prints each difference that $listed does not explain, and each listed one that is not there.
include "fields";

# What is common to all commands of a kind. The sizes of these two follow from their page lists.
def shapes:
    map(select(.command) | .command as $name | .request[:80] | fields(header) as $head
        | "\($name) to \($head["device_type@32"]) version \($head["version@8"])/\($head["wanted_version@24"])"
        + if $name | test("^(create_region|add_pages)$") then ""
          else " size \($head["size@12"])/\($head["wanted_size@28"])" end);

def first_of_each: reduce .[] as $item ([]; if index([$item]) then . else . + [$item] end);

# Up to the first registration the order must agree too. Linux asks about Ethernet before it, only to
# count the vectors that it wants, and again afterwards as we do.
def opening:
    map(.command // empty | select(. != "query_ethernet")) | first_of_each | .[:index(["register_device"]) + 1];

# A program's doorbells, less the queue's id. A CQ's position depends on when it was polled.
def doorbells:
    map(select(.doorbell) | (.doorbell % 4096) as $at
        | "doorbell \($at) \(.bytes[6:8]) \(if $at == 2048 then "" else .bytes[8:] end)")
    | unique;

($listed | split("\n") | map(select(test("^[a-z]")))) as $explained
| ($ours | shapes | unique) as $shapes
| ($shapes - ($linux | shapes) + (($ours | doorbells) - ($linux | doorbells))
    + (($linux | doorbells) - ($ours | doorbells) | map("no " + .))) as $found
| (select(($ours | opening) != ($linux | opening)) | "Linux opens with \($linux | opening), and we with \($ours | opening)"),
  ($found - $explained | .[] | "not explained: \(.)"),
  ($explained - $found | .[] | "listed, but not found: \(.)"),
  "compared \($shapes | length) commands, \($ours | doorbells | length) doorbells"
