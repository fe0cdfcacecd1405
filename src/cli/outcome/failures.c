/* Groups repeated failures, so that the first cause is not lost among its effects. */
#include "outcome/failures.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "invocation/command.h"
#include "invocation/rpc.h"
#include "output/output.h"

enum {
    KINDS_SHOWN = 8
};

/* Takes out what differs between repeats: numbers, and the plurals that go with them. */
static void blur(char *text)
{
    char *end = text;

    for (const char *at = text; *at; at++) {
        if (isdigit((unsigned char)*at))
            at += strspn(at + 1, "0123456789abcdefx");
        else if (*at != 's' || isalnum((unsigned char)at[1]))
            *end++ = *at;
    }
    *end = '\0';
}

json_t *failures_group(const json_t *records, bool by_command)
{
    json_t *groups = json_array(), *by_kind = json_object(), *record;
    char kind[4 * sizeof(struct cell)];
    size_t i;

    json_array_foreach (records, i, record) {
        int used =
            snprintf(kind, sizeof(kind), "%s/%s/%s/", field_text(record, "command"),
                     by_command ? "" : field_text(record, "pid"), field_text(record, "status"));

        snprintf(kind + used, sizeof(kind) - used, "%s", field_text(record, "message"));
        blur(kind + used);
        json_t *count = json_object_get(by_kind, kind);

        if (count) {
            json_integer_set(count, json_integer_value(count) + 1);
        } else if (!json_object_set_new(record, "count", count = json_integer(1))) {
            json_object_set_nocheck(by_kind, kind, count);
            json_array_append(groups, record);
        }
    }
    json_decref(by_kind);
    return groups;
}

const char *failures_repeats(const json_t *group)
{
    static char text[48];
    json_int_t count = json_integer_value(json_object_get(group, "count"));

    snprintf(text, sizeof(text), " (and %lld more like it)", count - 1);
    return count > 1 ? text : "";
}

void failures_print_run(void)
{
    json_t *params = json_pack("{sb}", "descendants", true), *records = NULL, *group;
    bool seen_completion = false;
    size_t i, hidden = 0;

    if (rpc_try("explain.list", params, &records))
        remark("%s", rpc_reason());
    json_t *groups = failures_group(records, true);

    json_array_foreach (groups, i, group) {
        bool is_completion = !strcmp(field_text(group, "kind"), "completion");

        /* Refusals may be mere probing, and must not crowd out the first request that failed. */
        if (i < KINDS_SHOWN || (is_completion && !seen_completion))
            remark("%s (pid %s): %s%s", field_text(group, "command"), field_text(group, "pid"),
                   field_text(group, "message"), failures_repeats(group));
        else
            hidden++;
        seen_completion |= is_completion;
    }
    if (hidden)
        remark("'rnicctl explain --all' has %zu later kinds of failure", hidden);
    json_decref(groups);
    json_decref(records);
    json_decref(params);
}
