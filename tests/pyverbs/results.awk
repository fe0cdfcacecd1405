# Turns the verbose output of Python's unittest for one module into a line for each test.

function close_test() {
    if (name != "")
        print name, (result == "" ? "fail" : result)
    name = result = ""
}

/^(======|------)/ { summary = 1 }
/^Ran [0-9]+ test/ { finished = 1 }
summary { next }

# "test_x (tests.module.Class)", or with ".test_x" after the class.
/^test[A-Za-z0-9_]* \(tests\./ {
    close_test()
    split($2, part, /[.)]/)
    name = part[2] "." part[3] "." $1
}

/(^|\.\.\. )(FAIL|ERROR)$/ { result = "fail" }
result == "" && /(^|\.\.\. )ok$/ { result = "pass" }
result == "" && match($0, /(^|\.\.\. )skipped /) { result = "skip " substr($0, RSTART + RLENGTH) }

END {
    close_test()
    if (!finished)
        print module ".runs_to_its_end", "fail"
}
