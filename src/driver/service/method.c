/* Keeps the methods in name order, for lookup and for listing. */
#include "service/method.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct method *methods;
static size_t method_count;

static int compare_names(const void *left, const void *right)
{
    const struct method *a = left, *b = right;

    return strcmp(a->name, b->name);
}

int methods_add(const struct method *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (method_find(table[i].name))
            return -EEXIST;

    struct method *grown = reallocarray(methods, method_count + count, sizeof(*grown));
    if (!grown)
        return -ENOMEM;
    methods = grown;
    memcpy(methods + method_count, table, count * sizeof(*table));
    method_count += count;
    qsort(methods, method_count, sizeof(*methods), compare_names);
    return 0;
}

const struct method *method_find(const char *name)
{
    const struct method key = {.name = name};

    return methods ? bsearch(&key, methods, method_count, sizeof(key), compare_names) : NULL;
}

const struct method *method_at(size_t index)
{
    return index < method_count ? &methods[index] : NULL;
}

void methods_clear(void)
{
    free(methods);
    methods = NULL;
    method_count = 0;
}
