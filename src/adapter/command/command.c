/* What the tables of PF commands share. */
#include "command/command.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

static char reason[200];

void command_note_reason(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
}

void command_log_outcome(const struct command *command, uint32_t status)
{
    if (status != MANA_STATUS_OK && status != MANA_STATUS_MORE_ENTRIES)
        log_info("refused %s with status %#x%s%s", command ? command->name : "a PF request", status,
                 reason[0] ? ": " : "", reason);
    reason[0] = '\0';
}

const struct command *command_find(const struct command *const *tables, uint32_t code)
{
    for (; *tables; tables++)
        for (const struct command *command = *tables; command->name; command++)
            if (command->code == code)
                return command;
    return NULL;
}
