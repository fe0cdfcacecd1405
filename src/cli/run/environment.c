/* The variables that make a program load the provider, and frameworks choose it. */
#include "run/environment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/layout.h"
#include "invocation/command.h"
#include "invocation/rpc.h"

#define LIBRARY "librnic.so"

static const char *changes[32];

int environment_set(const char *name, const char *value)
{
    size_t at = 0;

    while (changes[at] && strcmp(changes[at], name) != 0)
        at++;
    changes[at] = name;
    if (value ? setenv(name, value, true) : unsetenv(name))
        return fail(EXIT_FAILED, "cannot set %s: %s", name, strerror(errno));
    return EXIT_DONE;
}

const char *const *environment_changes(void)
{
    return changes;
}

/* Puts an entry first or last in a list, unless an outer run has put it there. */
static int add_entry(const char *name, const char *entry, bool first)
{
    const char *old = getenv(name);
    size_t length = strlen(entry);
    char *list;

    if (!old || !*old)
        return environment_set(name, entry);
    for (const char *at = old; (at = strstr(at, entry)); at++)
        if ((at == old || strchr(": ", at[-1])) && strchr(": ", at[length]))
            return environment_set(name, old);
    if (asprintf(&list, "%s:%s", first ? entry : old, first ? old : entry) < 0)
        return fail(EXIT_FAILED, "no memory to set %s", name);
    int status = environment_set(name, list);

    free(list);
    return status;
}

static int preload(void)
{
    char folder[PATH_MAX], library[PATH_MAX + sizeof(LIBRARY)];
    int error = layout_find(LAYOUT_PROVIDER, folder);

    if (error)
        return fail(EXIT_FAILED, "cannot find the provider's folder: %s", strerror(-error));
    snprintf(library, sizeof(library), "%s/" LIBRARY, folder);
    if (access(library, R_OK))
        return fail(EXIT_FAILED, "cannot read %s: %s", library, strerror(errno));
    if (strpbrk(folder, ":;"))
        return fail(EXIT_FAILED, "the loader cannot use %s; move rnic to a path without ':' or ';'",
                    folder);
    /* LD_PRELOAD ends a name at a space, but finds a bare one through LD_LIBRARY_PATH. */
    bool bare = strchr(folder, ' ');
    int status = bare ? add_entry("LD_LIBRARY_PATH", folder, false) : EXIT_DONE;

    if (!status)
        status = add_entry("LD_PRELOAD", bare ? LIBRARY : library, false);
    /* The library says the same to AddressSanitizer, but not to a program with its own defaults. */
    return status ? status : add_entry("ASAN_OPTIONS", "verify_asan_link_order=0", true);
}

static const char *text_of(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

int environment_join_run(const char *socket_path)
{
    char whole[PATH_MAX];
    json_t *hold = NULL;
    int status = rpc_call("daemon.hold", NULL, &hold);

    if (!status)
        status = preload();
    if (!status)
        status = environment_set("RNIC_SOCKET", realpath(socket_path, whole) ? whole : socket_path);
    if (!status)
        status = environment_set("RNIC_RUN", text_of(hold, "key"));
    if (!status && (text_of(hold, "guest_socket") || getenv("RNIC_GUEST_SOCKET")))
        status = environment_set("RNIC_GUEST_SOCKET", text_of(hold, "guest_socket"));
    json_decref(hold);
    return status;
}

enum devices {
    ANY,
    EXTENDED, /* UCX passes over the others */
    NATIVE,
};

static const struct {
    enum devices devices;
    const char *name, *value;
    const char *synonyms[2];
} forcing[] = {
    {ANY, "FI_PROVIDER", "verbs", {0}},
    {ANY, "MPIR_CVAR_NOLOCAL", "1", {"MPIR_CVAR_NO_LOCAL", "MPICH_NOLOCAL"}},
    {EXTENDED, "UCX_TLS", "rc,self", {0}},
    {EXTENDED, "OMPI_MCA_pml", "ucx", {"OMPI_MCA_mtl"}},
    {EXTENDED, "OMPI_MCA_pml_ucx_tls", "any", {"OMPI_MCA_opal_common_ucx_tls"}},
    {EXTENDED, "OMPI_MCA_pml_ucx_devices", "any", {"OMPI_MCA_opal_common_ucx_devices"}},
    {NATIVE, "OMPI_MCA_pml", "cm", {0}},
    {NATIVE, "OMPI_MCA_mtl", "ofi", {0}},
    {NATIVE,
     "OMPI_MCA_mtl_ofi_provider_include",
     "verbs;ofi_rxm",
     {"OMPI_MCA_mtl_ofi_provider_exclude"}},
};

static bool is_set(const char *name)
{
    return name && getenv(name);
}

int environment_force_rdma(void)
{
    enum devices kind = NATIVE;
    json_t *devices = NULL, *device;
    int status = rpc_call("dev.list", NULL, &devices);
    size_t i;

    json_array_foreach (devices, i, device)
        if (json_is_true(json_object_get(device, "extensions")))
            kind = EXTENDED;
    json_decref(devices);
    if (!status && kind == NATIVE)
        remark("UCX, and an MPICH that is built on it, cannot use a device without extensions");
    for (i = 0; !status && i < ARRAY_SIZE(forcing); i++)
        if ((forcing[i].devices == ANY || forcing[i].devices == kind) && !is_set(forcing[i].name) &&
            !is_set(forcing[i].synonyms[0]) && !is_set(forcing[i].synonyms[1]))
            status = environment_set(forcing[i].name, forcing[i].value);
    return status;
}
