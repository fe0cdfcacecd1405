/*
 * Completion for every shell: a candidate a line, with a tab before any description.
 *
 * A lone ":files" or ":program N" leaves the word to the shell. N is the place of the program's
 * name among the words, counted from 1.
 */
#include <dirent.h>
#include <net/if.h>
#include <string.h>

#include "base/vfio/pci.h"
#include "grammar/grammar.h"
#include "invocation/rpc.h"
#include "output/output.h"

static const char *typed;

static void offer(const char *word, const char *description)
{
    int length = (int)strcspn(word, " ");

    if (strncmp(word, typed, strlen(typed)) == 0)
        printf("%.*s%s%s\n", length, word, description ? "\t" : "", description ? description : "");
}

/* A name that a shell would act on is left for the user to quote. */
static void offer_name(const char *name)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:";

    if (name[0] != '.' && !name[strspn(name, plain)])
        offer(name, NULL);
}

static void offer_from_daemon(const char *method, const char *field)
{
    json_t *rows = NULL;

    rpc_try(method, NULL, &rows);
    for (size_t i = 0; i < json_array_size(rows); i++)
        offer_name(field_text(json_array_get(rows, i), field));
    json_decref(rows);
}

static void offer_interfaces(void)
{
    struct if_nameindex *interfaces = if_nameindex();

    for (size_t i = 0; interfaces && interfaces[i].if_name; i++)
        offer_name(interfaces[i].if_name);
    if (interfaces)
        if_freenameindex(interfaces);
}

static void offer_functions(void)
{
    DIR *folder = opendir(PCI_DEVICES);

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        offer_name(entry->d_name);
    if (folder)
        closedir(folder);
}

static void offer_values(const struct argument *argument)
{
    for (size_t i = 0; argument->choices && argument->choices[i]; i++)
        offer(argument->choices[i], NULL);
    if (argument->kind == VALUE_DEVICE)
        offer_from_daemon("dev.list", "device");
    else if (argument->kind == VALUE_METHOD)
        offer_from_daemon("daemon.methods", "name");
    else if (argument->kind == VALUE_NETDEV || argument->kind == VALUE_NETDEVS)
        offer_interfaces();
    else if (argument->kind == VALUE_PCI)
        offer_functions();
    else if (argument->kind == VALUE_FILE)
        puts(":files");
}

static void offer_commands(const char *group)
{
    const char *previous = "";

    for (const struct command *const *row = commands; *row; row++) {
        const char *name = (*row)->name, *second = strchr(name, ' ');

        if (group && word_is(group, name))
            offer(second + 1, (*row)->summary);
        else if (!group && !word_is(previous, name))
            offer(name, (*row)->summary);
        previous = name;
    }
    if (!group && !options.help)
        offer("help", "Describe a command");
}

static void offer_options(void)
{
    char word[32];

    for (const struct global_flag *flag = global_flags; flag->name; flag++) {
        snprintf(word, sizeof(word), "--%s", flag->name);
        offer(word, flag->help);
    }
}

static void offer_arguments(const struct invocation *invocation, const struct argument *place)
{
    if (place && *typed != '-')
        offer_values(place);
    if (place && place->required && *typed != '-')
        return;
    for_each_argument (argument, invocation->command) {
        if (argument->keyword && (argument->kind == VALUE_NETDEVS ||
                                  !json_object_get(invocation->params, argument->param)))
            offer(argument->keyword, argument->help);
    }
}

void complete_print(char **words)
{
    struct reading reading;
    size_t last = 0;

    if (!words[0])
        return;
    while (words[last + 1])
        last++;
    typed = words[last];
    words[last] = NULL;
    bool understood = parse_words(&reading, words);
    const struct invocation *invocation = &reading.invocation;
    const struct argument *place = invocation->command ? parse_next_place(invocation) : NULL;

    if (!understood) {
        /* Nothing can follow a mistake. */
    } else if (reading.awaited) {
        offer_values(reading.awaited);
    } else if (invocation->program) {
        printf(":program %td\n", invocation->program - words + 1);
    } else if (place && place->kind == VALUE_PROGRAM && *typed != '-') {
        printf(":program %zu\n", last + 1);
    } else {
        if (invocation->command)
            offer_arguments(invocation, place);
        else
            offer_commands(reading.group);
        if (*typed == '-')
            offer_options();
    }
    json_decref(invocation->params);
}
