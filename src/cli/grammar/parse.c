/* Reads a command line word by word: options, the command, then its arguments in any order. */
#include <string.h>

#include "grammar/grammar.h"

enum {
    WORDS_MAX = 48 /* to choose among */
};

const struct global_flag global_flags[] = {
    {'j', "json", &options.json, "print JSON"},
    {'p', "pretty", &options.pretty, "print indented JSON"},
    {'d', "details", &options.details, "show more columns"},
    {'s', "statistics", &options.statistics, "add counters to links, devices and queue pairs"},
    {'t', "timestamps", &options.timestamps, "show the time of each report and event"},
    {'h', "help", &options.help, "describe the command"},
    {'V', "version", &options.version, "print the version"},
    {0},
};

/* What iproute2's rdma calls the same things. */
static const char *const aliases[][2] = {
    {"statistic", "stats"},
    {"statistics", "stats"},
    {"stat", "stats"},
    {"device", "dev"},
};

#define complain(reading, ...)                                                                     \
    (snprintf((reading)->complaint.text, sizeof((reading)->complaint.text), __VA_ARGS__), false)

static bool *find_letter(char letter)
{
    for (const struct global_flag *flag = global_flags; flag->name; flag++)
        if (flag->letter == letter)
            return flag->value;
    return NULL;
}

/* Takes "-j", "-jp", "-json" and "--json". */
static bool take_global_flag(const char *word)
{
    size_t known = 1;

    if (word[0] != '-' || !word[1])
        return false;
    for (const struct global_flag *flag = global_flags; flag->name; flag++)
        if (word_is(flag->name, word + strspn(word, "-")))
            return *flag->value = true;
    while (find_letter(word[known]))
        known++;
    for (size_t i = 1; !word[known] && i < known; i++)
        *find_letter(word[i]) = true;
    return !word[known];
}

static bool take_first_word(struct reading *reading, const char *word)
{
    const char *names[WORDS_MAX + 1] = {0};
    const struct command *firsts[WORDS_MAX];
    size_t count = 0;

    for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
        if (word_is(aliases[i][0], word))
            word = aliases[i][1];
    for (const struct command *const *row = commands; *row; row++) {
        if (!count || !word_is(names[count - 1], (*row)->name)) {
            firsts[count] = *row;
            names[count++] = (*row)->name;
        }
    }
    int index = word_choose(names, word, *word == '-' ? "option or command" : "command",
                            &reading->complaint);

    if (index >= 0 && strchr(names[index], ' '))
        reading->group = names[index];
    else if (index >= 0)
        reading->invocation.command = firsts[index];
    return index >= 0;
}

static bool take_second_word(struct reading *reading, const char *word)
{
    const char *names[WORDS_MAX + 1] = {0};
    const struct command *members[WORDS_MAX];
    bool lists = word_is("show", word) || word_is("list", word);
    size_t count = 0;

    for (const struct command *const *row = commands; *row; row++) {
        if (word_is(reading->group, (*row)->name)) {
            members[count] = *row;
            names[count++] = strchr((*row)->name, ' ') + 1;
        }
    }
    if (lists && count && (word_is("show", names[0]) || word_is("list", names[0])))
        word = names[0];
    int index = word_choose(names, word, "command", &reading->complaint);

    if (index >= 0)
        reading->invocation.command = members[index];
    return index >= 0;
}

const struct argument *parse_next_place(const struct invocation *invocation)
{
    for_each_argument (argument, invocation->command) {
        if (!argument->keyword && !json_object_get(invocation->params, argument->param))
            return argument;
    }
    return NULL;
}

static bool set_value(struct reading *reading, const struct argument *argument, const char *text)
{
    json_t *params = reading->invocation.params;

    reading->awaited = NULL;
    if (argument->kind == VALUE_NETDEVS) {
        if (!json_object_get(params, argument->param))
            json_object_set_new(params, argument->param, json_array());
        return json_array_append_new(json_object_get(params, argument->param),
                                     value_parse(argument, text, &reading->complaint)) == 0;
    }
    if (json_object_get(params, argument->param))
        return complain(reading, "%s is given twice", argument->keyword);
    json_t *value = text ? value_parse(argument, text, &reading->complaint) : json_true();

    return json_object_set_new(params, argument->param, value) == 0;
}

static const struct argument *find_keyword(struct reading *reading, const char *word, bool exactly)
{
    const char *names[WORDS_MAX + 1] = {0};
    const struct argument *owners[WORDS_MAX];
    char name[80];
    size_t count = 0;

    word += strspn(word, "-");
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
    for_each_argument (argument, reading->invocation.command) {
        if (argument->keyword) {
            owners[count] = argument;
            names[count++] = argument->keyword + strspn(argument->keyword, "-");
        }
    }
    int index = word_choose(names, name, "argument", &reading->complaint);

    return index < 0 || (exactly && !word_is(names[index], name)) ? NULL : owners[index];
}

static bool take_keyword(struct reading *reading, const char *word)
{
    const struct argument *argument = find_keyword(reading, word, false);
    const char *equals = strchr(word, '=');

    if (!argument)
        return false;
    if (argument->kind == VALUE_FLAG)
        return equals ? complain(reading, "%s takes no value", argument->keyword)
                      : set_value(reading, argument, NULL);
    if (equals)
        return set_value(reading, argument, equals + 1);
    reading->awaited = argument;
    return true;
}

static bool take_argument(struct reading *reading, char **words)
{
    const struct argument *place = parse_next_place(&reading->invocation);
    const char *word = *words;
    bool dashed = word[0] == '-' && word[1] && !reading->only_values;

    /* As in `rdma statistic show`. */
    if (word_is("show", word) && !strcmp(reading->invocation.command->name, "stats"))
        return true;
    if (dashed || !place || (!place->required && find_keyword(reading, word, true)))
        return take_keyword(reading, word);
    if (place->kind != VALUE_PROGRAM)
        return set_value(reading, place, word);
    reading->invocation.program = words;
    return true;
}

static bool take_word(struct reading *reading, char **words)
{
    const char *word = *words;

    if (reading->awaited)
        return set_value(reading, reading->awaited, word);
    if (!reading->only_values && take_global_flag(word))
        return true;
    if (!reading->only_values && !strcmp(word, "--"))
        return reading->only_values = true;
    if (reading->invocation.command)
        return take_argument(reading, words);
    if (word_is("help", word))
        return options.help = true;
    return reading->group ? take_second_word(reading, word) : take_first_word(reading, word);
}

bool parse_words(struct reading *reading, char **words)
{
    *reading = (struct reading){.invocation.params = json_object()};
    for (; *words && !reading->invocation.program; words++)
        if (!take_word(reading, words))
            return false;
    return true;
}

bool parse_finish(struct reading *reading)
{
    const struct invocation *invocation = &reading->invocation;

    if (!invocation->command && !take_second_word(reading, "show"))
        return complain(reading, "'%.*s' needs a second word", (int)strcspn(reading->group, " "),
                        reading->group);
    if (reading->awaited)
        return complain(reading, "%s needs a value", reading->awaited->keyword);
    for_each_argument (argument, invocation->command) {
        if (argument->required && !json_object_get(invocation->params, argument->param) &&
            !(argument->kind == VALUE_PROGRAM && invocation->program))
            return complain(reading, "%s is missing",
                            argument->keyword ? argument->keyword : argument->value_name);
    }
    return true;
}
