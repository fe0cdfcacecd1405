/* Fuzzes the configuration file: any text gives a configuration or mistakes, and never both. */
#include <stdlib.h>

#include "config/config.h"
#include "fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    struct config *config = config_parse("input", (const char *)data, size, out);

    fflush(out);
    if (!config != (length > 0) || (config && !config->link_count))
        abort();
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' && text[i] != '\n')
            abort();
    if (config)
        config_print(config, out);
    config_free(config);
    fclose(out);
    free(text);
    return 0;
}
