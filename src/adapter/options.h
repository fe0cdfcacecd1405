/* rnic-adapter's command line. */
#pragma once

#include "base/log.h"
#include "pci/function.h"

enum {
    OPTIONS_RUN = -1,
    EXIT_USAGE = 2,
};

struct options {
    const char *socket_path;  /* or NULL */
    int fd;                   /* or negative */
    const char *control_path; /* or NULL */
    const char *tap_name;     /* or NULL */
    const char *trace_path;   /* or NULL */
    enum log_level log_level;
    struct function_setup function; /* all but what has to be opened */
};

/* Returns OPTIONS_RUN, or the exit status once it has printed help or named a mistake. */
int options_parse(struct options *options, int argc, char **argv);
