/* What the tables of PF commands share. */
#include "firmware/command.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

uint32_t command_refuse(uint32_t status, const char *format, ...)
{
    char reason[200];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    log_info("refused a PF request: %s", reason);
    return status;
}

const struct command *command_find(const struct command *table, uint32_t code)
{
    for (; table->name; table++)
        if (table->code == code)
            return table;
    return NULL;
}
