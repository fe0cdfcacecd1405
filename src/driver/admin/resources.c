/* Methods that say who holds what. */
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#include "admin/handlers.h"
#include "admin/objects.h"
#include "cm/cm.h"

enum kind {
    KIND_CTX,
    KIND_PD,
    KIND_CQ,
    KIND_QP,
    KIND_MR,
    KIND_MW,
    KIND_SRQ,
    KIND_CM_ID,
};

static const char *const kind_names[] = {"ctx", "pd", "cq", "qp", "mr", "mw", "srq", "cm_id", NULL};

static const enum object_kind object_kinds[] = {
    [KIND_PD] = OBJECT_PD, [KIND_CQ] = OBJECT_CQ, [KIND_QP] = OBJECT_QP,
    [KIND_MR] = OBJECT_MR, [KIND_MW] = OBJECT_MW, [KIND_SRQ] = OBJECT_SRQ,
};

static bool selects_pid(struct call *call, json_int_t pid)
{
    return param_u32_or(call_params(call), "pid", pid) == pid;
}

static json_t *describe_owner(const struct context *context)
{
    return json_pack("{ss si sI so}", "device", context->device->name, "pid", context->owner.pid,
                     "uid", (json_int_t)context->owner.uid, "command",
                     json_text(context->owner.command));
}

/* Returns the connection identifiers that the call selects. */
static json_t *select_cm_ids(struct call *call)
{
    const char *wanted = param_string_or(call_params(call), "device", NULL);
    json_t *all = cm_list_ids(), *list = all ? json_array() : NULL, *id;
    size_t i;

    json_array_foreach (all, i, id) {
        const char *name = json_string_value(json_object_get(id, "device"));
        const struct device *device = name ? device_find(name) : NULL;

        if ((!device || admin_may_see(call_client(call), device)) &&
            (!wanted || (name && !strcmp(name, wanted))) &&
            selects_pid(call, json_integer_value(json_object_get(id, "pid"))))
            list = json_appended(list, json_incref(id));
    }
    json_decref(all);
    return list;
}

/* Adds to one count in the row of the owner's device and process. Returns false without memory. */
static bool tally(json_t *rows, const json_t *owner, enum kind kind, json_int_t count)
{
    static const char *const shared[] = {"device", "pid", "uid", "command"};
    const char *device = json_string_value(json_object_get(owner, "device"));
    char key[DEVICE_NAME_SIZE + 24];

    snprintf(key, sizeof(key), "%s/%lld", device ? device : "",
             json_integer_value(json_object_get(owner, "pid")));
    json_t *row = json_object_get(rows, key);
    int error = 0;

    if (!row) {
        if (json_object_set_new(rows, key, row = json_object()))
            return false;
        for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
            error |= json_object_set(row, shared[i], json_object_get(owner, shared[i]));
        for (size_t i = 0; kind_names[i]; i++)
            error |= json_object_set_new(row, kind_names[i], json_integer(0));
    }
    json_t *total = json_object_get(row, kind_names[kind]);

    return !error && !json_integer_set(total, json_integer_value(total) + count);
}

static bool tally_context(json_t *rows, const struct context *context)
{
    json_t *owner = describe_owner(context);
    bool whole = tally(rows, owner, KIND_CTX, 1);

    for (enum kind kind = KIND_PD; kind <= KIND_SRQ; kind++)
        whole &= tally(rows, owner, kind, context->counts[object_kinds[kind]]);
    json_decref(owner);
    return whole;
}

void resource_summary(struct call *call)
{
    param_u32_or(call_params(call), "pid", 0);
    if (!admin_check_selection(call))
        return;
    json_t *rows = json_object(), *ids = select_cm_ids(call), *item;
    bool whole = ids != NULL;
    const char *key;
    size_t i;

    for (struct device *device = NULL; (device = admin_next_device(call, device));)
        list_for_each (context, &device->contexts, struct context, link)
            if (selects_pid(call, context->owner.pid))
                whole &= tally_context(rows, context);
    json_array_foreach (ids, i, item)
        whole &= tally(rows, item, KIND_CM_ID, 1);
    json_t *list = whole ? json_array() : NULL;

    json_object_foreach (rows, key, item)
        list = json_appended(list, json_incref(item));
    json_decref(ids);
    json_decref(rows);
    call_reply(call, list);
}

struct listing {
    FILE *out;
    const char *comma;
};

static void open_row(struct listing *listing, const char *owner_members)
{
    fputs(listing->comma, listing->out);
    fputs(owner_members, listing->out);
    listing->comma = ",";
}

/* Returns false without memory. */
static bool write_context(struct listing *listing, const struct context *context, enum kind kind,
                          bool secrets)
{
    json_t *owner = describe_owner(context);
    bool whole = !json_object_set_new(owner, "ctx", json_integer(context->number));
    char *members = whole ? json_line(owner) : NULL;

    json_decref(owner);
    if (!members)
        return false;
    members[strlen(members) - 1] = '\0'; /* each row goes on, and closes the brace itself */
    if (kind == KIND_CTX) {
        open_row(listing, members);
        fprintf(listing->out, ",\"doorbell_page\":%u}", context->doorbell_page);
    } else {
        list_for_each (object, &context->objects[object_kinds[kind]], struct object, link) {
            open_row(listing, members);
            object_write_members(listing->out, object, secrets);
            fputc('}', listing->out);
        }
    }
    free(members);
    return true;
}

static void list_objects(struct call *call, enum kind kind)
{
    char *text = NULL;
    size_t length;
    struct listing listing = {open_memstream(&text, &length), ""};
    bool whole = true;

    if (!listing.out) {
        call_reply(call, NULL);
        return;
    }
    __fsetlocking(listing.out, FSETLOCKING_BYCALLER);
    fputc('[', listing.out);
    for (struct device *device = NULL; (device = admin_next_device(call, device));)
        list_for_each (context, &device->contexts, struct context, link)
            if (selects_pid(call, context->owner.pid))
                whole &= write_context(&listing, context, kind,
                                       admin_may_inspect(call_client(call), context->owner.uid));
    fputc(']', listing.out);
    whole &= !ferror(listing.out);
    if (fclose(listing.out) || !whole)
        call_reply(call, NULL);
    else
        call_reply_text(call, text, length);
    free(text);
}

void resource_list(struct call *call)
{
    enum kind kind = param_choice(call_params(call), "kind", kind_names);

    param_u32_or(call_params(call), "pid", 0);
    if (!admin_check_selection(call))
        return;
    if (kind == KIND_CM_ID)
        call_reply(call, select_cm_ids(call));
    else
        list_objects(call, kind);
}
