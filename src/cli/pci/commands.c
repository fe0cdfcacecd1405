/* `rnicctl pci`: lists MANA functions, and hands one to vfio-pci and back. */
#include <errno.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "commands/commands.h"
#include "mana/registers.h"
#include "pci/binding.h"
#include "pci/claims.h"
#include "pci/inventory.h"

#define THE_FUNCTION                                                                               \
    {                                                                                              \
        NULL, "pci", VALUE_PCI, "ADDR", "the function, as 'rnicctl pci list' shows it",            \
            .required = true                                                                       \
    }

static const struct table functions = {
    "there is no MANA function; on Azure, use a size that has MANA, with accelerated networking",
    {
        {"ADDRESS", .field = "address"},
        {"PCI_ID", .field = "pci_id"},
        {"REVISION", .field = "revision", .detail = true},
        {"DRIVER", .field = "driver"},
        {"GROUP", .field = "iommu_group"},
        {"IOMMU", .field = "iommu"},
        {"NETDEV", .field = "netdev"},
        {"IN_USE", .field = "in_use"},
    },
};

static int list(UNUSED struct invocation *invocation)
{
    json_t *rows = pci_describe_all();

    if (options.json)
        output_json(rows);
    else
        output_table(&functions, rows);
    json_decref(rows);
    return EXIT_DONE;
}

static int find(const struct invocation *invocation, struct pci_function *function)
{
    char reason[PCI_REASON_SIZE];
    int error = pci_find(argument_text(invocation, "pci"), function, reason);

    if (error)
        return fail(error == -EINVAL ? EXIT_USAGE : EXIT_FAILED, "%s", reason);
    if (!pci_is_mana(function))
        return fail(EXIT_FAILED,
                    "%s is %04x:%04x, not " MANA_PCI_KINDS "; `rnicctl pci list` "
                    "shows those",
                    function->address, function->vendor, function->device);
    return EXIT_DONE;
}

static int check_isolation(const struct pci_function *function, bool no_iommu)
{
    char reason[PCI_REASON_SIZE];

    if (no_iommu && *function->group && !function->no_iommu)
        return fail(EXIT_FAILED, "%s is behind an IOMMU, in group %s; leave out --no-iommu",
                    function->address, function->group);
    if ((!no_iommu && pci_check_iommu(function, reason)) || pci_check_group(function, reason))
        return fail(EXIT_FAILED, "%s", reason);
    return EXIT_DONE;
}

static int check_unused(const struct pci_function *function)
{
    struct pci_interface interface = pci_interface(function);

    if (!interface.up)
        return EXIT_DONE;
    if (*interface.master)
        return fail(EXIT_FAILED,
                    "%s carries the traffic of %s, as %s; add --force to take it all the same",
                    function->address, interface.master, interface.name);
    return fail(EXIT_FAILED, "%s is the interface %s, which is up; set that down, or add --force",
                function->address, interface.name);
}

static int show_outcome(const struct pci_function *function)
{
    if (options.json) {
        json_t *row = pci_describe(function);

        output_json(row);
        json_decref(row);
    }
    return EXIT_DONE;
}

/* Returns whether the command gives a whole address that no function has now, and writes it out. */
static bool names_absent(const struct invocation *invocation, char address[PCI_ADDRESS_SIZE])
{
    const char *name = argument_text(invocation, "pci");
    struct pci_function function;
    regmatch_t parts[5];
    unsigned long numbers[4];
    regex_t whole;

    if (regcomp(&whole, "^ *([0-9a-f]{1,8}):([0-9a-f]{1,2}):([01]?[0-9a-f])\\.([0-7]) *$",
                REG_EXTENDED | REG_ICASE))
        return false;
    bool matches = !regexec(&whole, name, ARRAY_SIZE(parts), parts, 0);

    regfree(&whole);
    if (!matches)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        numbers[i] = strtoul(name + parts[i + 1].rm_so, NULL, 16);
    snprintf(address, PCI_ADDRESS_SIZE, "%04x:%02hhx:%02hhx.%hhx", (unsigned)numbers[0],
             (uint8_t)numbers[1], (uint8_t)numbers[2], (uint8_t)numbers[3]);
    return pci_read(address, &function) != 0;
}

/* The module comes now, since systemd lets the daemon at the nodes only of drivers that it finds.
 */
static int claim_absent(const char *address, bool no_iommu)
{
    int status = claim_add(address, no_iommu);

    if (!status)
        status = binding_load_vfio();
    if (!status)
        remark("there is no function %s yet; udev will bind it when it appears", address);
    return status;
}

static int take(struct pci_function *function, bool no_iommu)
{
    struct pci_interface interface = pci_interface(function);
    int status = binding_give_to_vfio(function, no_iommu);

    if (!status && *interface.master)
        remark("the host now sends the traffic of %s by its synthetic path; whether RoCE still "
               "reaches the function shows only between two machines",
               interface.master);
    return status;
}

static int bind_function(struct invocation *invocation)
{
    bool no_iommu = argument_flag(invocation, "no_iommu");
    char address[PCI_ADDRESS_SIZE];
    struct pci_function function;

    if (argument_flag(invocation, "or_later") && names_absent(invocation, address)) {
        /* It may have come while the claim was not yet there for udev to see. */
        int status = claim_absent(address, no_iommu);

        if (status || names_absent(invocation, address))
            return status;
    }
    int status = find(invocation, &function);

    if (!status)
        status = check_isolation(&function, no_iommu);
    if (!status && !argument_flag(invocation, "force"))
        status = check_unused(&function);
    if (!status && !pci_is_with_vfio(&function))
        status = take(&function, no_iommu);
    if (!status)
        status = claim_add(function.address, no_iommu);
    return status ? status : show_outcome(&function);
}

static int unbind_function(struct invocation *invocation)
{
    char address[PCI_ADDRESS_SIZE];
    struct pci_function function;

    if (names_absent(invocation, address) && claim_exists(address))
        return claim_remove(address);
    int status = find(invocation, &function);

    if (status)
        return status;
    if (pci_is_open(&function) && !argument_flag(invocation, "force"))
        return fail(EXIT_FAILED,
                    "%s is in use; delete its link, or add --force to have the kernel ask for it "
                    "back",
                    function.address);
    status = binding_give_to_kernel(&function);
    if (!status)
        status = claim_remove(function.address);
    if (status)
        return status;
    if (!*function.driver)
        remark("%s now has no driver; `modprobe mana` loads the kernel's", function.address);
    return show_outcome(&function);
}

const struct command pci_list_command = {
    .name = "pci list",
    .summary = "List the MANA functions, and the driver that has each",
    .run = list,
};

const struct command pci_bind_command = {
    .name = "pci bind",
    .summary = "Hand a MANA function to vfio-pci",
    .arguments =
        (const struct argument[]){
            THE_FUNCTION,
            {"--force", "force", VALUE_FLAG, .help = "take it even if its interface is up"},
            {"--no-iommu", "no_iommu", VALUE_FLAG,
             .help = "on a machine with no IOMMU, accept that the function and its programs can "
                     "write to any memory"},
            {"--or-later", "or_later", VALUE_FLAG,
             .help = "if there is no such function yet, bind it when it appears"},
            {0},
        },
    .run = bind_function,
    .description = "This needs root and no daemon, and lasts until the next boot: udev binds a "
                   "function again that has been removed and returned. The function's "
                   "kernel interface goes away.",
    .example = "pci bind 7870:00:00.0",
};

const struct command pci_unbind_command = {
    .name = "pci unbind",
    .summary = "Hand a MANA function back to the kernel's driver",
    .arguments =
        (const struct argument[]){
            THE_FUNCTION,
            {"--force", "force", VALUE_FLAG,
             .help = "take it from rnicd, whose link then waits for it; its programs get "
                     "IBV_EVENT_DEVICE_FATAL"},
            {0},
        },
    .run = unbind_function,
};
