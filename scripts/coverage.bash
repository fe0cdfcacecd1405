# Resets and reports the line counts of a build with -Db_coverage, for scripts/test.

# clear_counts FOLDER: under root, the tests run as root and as nobody, and both add to each file.
clear_counts() {
    local notes
    if ((EUID == 0)) && ! setpriv --reuid nobody --regid nogroup --clear-groups test -r "$PWD/$1"; then
        echo "coverage: the user nobody must be able to read $PWD/$1" >&2
        return 1
    fi
    while IFS= read -rd '' notes; do
        : >"${notes%.gcno}.gcda"
    done < <(find "$1" -name '*.gcno' -print0)
    ((EUID != 0)) || find "$1" -name '*.gcda' -exec chmod a+w {} +
}

# print_coverage FOLDER: prints the share of lines run in each part, and leaves each file's missing
# lines in FOLDER/coverage.txt.
print_coverage() {
    find "$1" -name '*.gcda' -empty -delete
    gcovr -j "$(nproc)" --filter src/ --gcov-ignore-parse-errors --txt "$1/coverage.txt" \
        --json-summary "$1/coverage.json" "$1" || return
    jq -r '
        def row($name):
            (map(.line_covered) | add) as $run | (map(.line_total) | add) as $all
            | "line coverage of \($name): \(1000 * $run / $all | floor / 10)% (\($run) of \($all))";
        def part: .filename | sub("^build[^/]*/"; "") | split("/")[:2] | join("/");
        .files | (group_by(part)[] | row(.[0] | part)), row("src")' "$1/coverage.json"
}
