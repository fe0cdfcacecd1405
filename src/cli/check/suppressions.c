/* A line of the file is a rule, and then a library, function or source file. Both may have * and ?.
 */
#include "check/check.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool names_a_rule(const json_t *rules, const char *pattern)
{
    for (size_t i = 0; i < json_array_size(rules); i++) {
        if (!fnmatch(pattern, member_text(json_array_get(rules, i), "rule"), 0))
            return true;
    }
    return false;
}

/* Returns the line without its comment and the blanks around it. */
static char *strip(char *line)
{
    char *end = line;

    while (*end && !(*end == '#' && (end == line || isspace((unsigned char)end[-1]))))
        end++;
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return line + strspn(line, BLANKS);
}

static int read_line(const char *path, unsigned number, char *line, const json_t *rules,
                     json_t *suppressions)
{
    bool marked = number == 1 && !strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK));
    char *rule = strip(marked ? line + strlen(BYTE_ORDER_MARK) : line);
    char *end = rule + strcspn(rule, ":" BLANKS), *where = end + strspn(end, ":" BLANKS);

    if (!*rule)
        return EXIT_DONE;
    if (!*where)
        return fail(EXIT_USAGE,
                    "%s:%u: a rule and then a library, function or file are wanted, as in "
                    "'leak libfabric.so'",
                    path, number);
    *end = '\0';
    if (!names_a_rule(rules, rule))
        return fail(EXIT_USAGE, "%s:%u: there is no rule '%s'; rnicctl-check(1) lists them", path,
                    number, rule);
    const char *colon = strrchr(where, ':');

    if (colon && isdigit((unsigned char)colon[1]))
        return fail(EXIT_USAGE, "%s:%u: a file is suppressed whole, so leave out '%s'", path,
                    number, colon);
    /* Any tail of a path matches, and /lib may be a link to /usr/lib. */
    where += !strncmp(where, "./", 2) ? 2 : *where == '/' && where[1] != '*';
    json_array_append_new(suppressions, json_pack("{so so}", "rule", json_string_nocheck(rule),
                                                  "where", json_string_nocheck(where)));
    return EXIT_DONE;
}

int suppressions_read(const char *path, const json_t *rules, json_t *suppressions)
{
    FILE *file = fopen(path, "re");
    int status = EXIT_DONE;
    char *line = NULL;
    size_t size = 0;

    for (unsigned number = 1; file && !status && getline(&line, &size, file) >= 0; number++)
        status = read_line(path, number, line, rules, suppressions);
    if (!file || ferror(file))
        status = fail(EXIT_USAGE, "cannot read %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    free(line);
    return status;
}

/* By the whole path or any tail of it. "libfabric" and "libfabric.so" match libfabric.so.1.20.0. */
static bool path_matches(const char *pattern, const char *path)
{
    char suffixed[PATH_MAX];

    snprintf(suffixed, sizeof(suffixed), "%s.*", pattern);
    for (const char *tail = path; tail && *tail; tail = strchr(tail, '/'), tail += tail != NULL) {
        if (!fnmatch(pattern, tail, 0) || !fnmatch(suffixed, tail, 0))
            return true;
    }
    return false;
}

static bool stack_matches(const char *where, const json_t *frames)
{
    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *frame = json_array_get(frames, i);

        if (path_matches(where, member_text(frame, "module")) ||
            path_matches(where, member_text(frame, "file")) ||
            !fnmatch(where, member_text(frame, "function"), 0))
            return true;
    }
    return false;
}

bool suppressions_match(const json_t *suppressions, const json_t *finding)
{
    const json_t *stacks = json_object_get(finding, "stacks");

    for (size_t i = 0; i < json_array_size(suppressions); i++) {
        const json_t *suppression = json_array_get(suppressions, i);
        const char *where = member_text(suppression, "where");

        if (fnmatch(member_text(suppression, "rule"), member_text(finding, "rule"), 0))
            continue;
        if (!strcmp(where, "*"))
            return true;
        for (size_t j = 0; j < json_array_size(stacks); j++) {
            if (stack_matches(where, json_object_get(json_array_get(stacks, j), "frames")))
                return true;
        }
    }
    return false;
}
