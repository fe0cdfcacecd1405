# Joins the TAP of several guests into one stream. "Check: NAME" starts each, and "Failed: WHY"
# reports one that did not run to its end.
{ sub(/\r$/, "") }
sub(/^Check: /, "") { check = $0; next }
sub(/^Failed: /, "") { $0 = "not ok 0 " $0 }
/^1\.\.[0-9]+/ { next }
match($0, /^(not )?ok [0-9]+ /) {
    failed += $1 == "not"
    print ($1 == "not" ? "not ok " : "ok ") (++count) " " check ": " substr($0, RLENGTH + 1)
    fflush()
    next
}
{ print (/^#/ ? "" : "# ") $0; fflush() }
END { print "1.." count + 0; exit failed || !count }
