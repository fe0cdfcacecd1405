/* Matches what was typed to a list of words, with prefixes allowed. */
#include <ctype.h>
#include <string.h>

#include "grammar/grammar.h"

static int fold(char c)
{
    return c == '_' ? '-' : c == ' ' ? '\0' : tolower((unsigned char)c);
}

bool word_starts_with(const char *word, const char *prefix)
{
    for (; fold(*prefix); prefix++, word++)
        if (fold(*prefix) != fold(*word))
            return false;
    return true;
}

bool word_is(const char *word, const char *text)
{
    return word_starts_with(word, text) && word_starts_with(text, word);
}

static void list_words(struct complaint *complaint, const char *const *words, const char *prefix)
{
    const char *separator = ": ";

    for (; *words; words++) {
        size_t used = strlen(complaint->text);

        if (!word_starts_with(*words, prefix))
            continue;
        snprintf(complaint->text + used, sizeof(complaint->text) - used, "%s%.*s", separator,
                 (int)strcspn(*words, " "), *words);
        separator = ", ";
    }
}

int word_choose(const char *const *words, const char *text, const char *what,
                struct complaint *complaint)
{
    int found = -1, matches = 0;

    for (int i = 0; words[i] && *text && !strchr(text, ' '); i++) {
        if (word_is(words[i], text))
            return i;
        if (word_starts_with(words[i], text)) {
            found = i;
            matches++;
        }
    }
    if (matches == 1)
        return found;
    if (matches)
        snprintf(complaint->text, sizeof(complaint->text), "'%.64s' could mean", text);
    else
        snprintf(complaint->text, sizeof(complaint->text), "unknown %s '%.64s'%s", what, text,
                 *words ? "; choose from" : "");
    list_words(complaint, words, matches ? text : "");
    return -1;
}
