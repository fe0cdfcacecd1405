/* rnicd: reads the command line and the configuration, and runs the daemon. */
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "daemon/daemon.h"

enum {
    EXIT_USAGE = 2
};

static const char usage[] =
    "Usage: rnicd [OPTION]...\n"
    "Drives RDMA adapters, and serves rnicctl and verbs programs on its socket.\n"
    "\n"
    "  -c, --config FILE      read this, and not " RNIC_CONFIG_PATH "\n"
    "      --check-config     name the file's mistakes, or print what it means, and exit\n"
    "      --log-level LEVEL  off, error, warning, info or debug, in place of the file's\n"
    "      --private          serve one user until idle; 'rnicctl run' passes this\n"
    "      --job              the same, and remove the job's folder at the end\n"
    "  -h, --help             show this\n"
    "  -V, --version          show the version\n";

static const struct option long_options[] = {
    {"config", required_argument, NULL, 'c'},
    {"check-config", no_argument, NULL, 'k'},
    {"log-level", required_argument, NULL, 'l'},
    {"private", no_argument, NULL, 'p'},
    {"job", no_argument, NULL, 'j'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

/* Returns whether the configuration is only to be checked. */
static bool read_options(int argc, char **argv, struct daemon_options *options)
{
    bool check = false;

    for (int option; (option = getopt_long(argc, argv, "c:hV", long_options, NULL)) != -1;) {
        switch (option) {
        case 'c':
            options->source.path = optarg;
            break;
        case 'k':
            check = true;
            break;
        case 'l':
            options->source.log_level = log_level_from_name(optarg);
            if (options->source.log_level >= 0)
                break;
            log_error("'%s' is not a log level; try 'rnicd --help'", optarg);
            exit(EXIT_USAGE);
        case 'j':
        case 'p':
            options->is_job |= option == 'j';
            options->is_private = options->source.without_links = true;
            break;
        case 'h':
        case 'V':
            fputs(option == 'h' ? usage : "rnicd " RNIC_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        default:
            fputs("Try 'rnicd --help'.\n", stderr);
            exit(EXIT_USAGE);
        }
    }
    if (check && !options->source.path && optind < argc)
        options->source.path = argv[optind++];
    if (optind < argc) {
        log_error("'%s' is not an option; try 'rnicd --help'", argv[optind]);
        exit(EXIT_USAGE);
    }
    return check;
}

/* Each client costs several descriptors, and the usual soft limit is only there for select(). */
static void allow_all_descriptors(void)
{
    struct rlimit limit;

    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int main(int argc, char **argv)
{
    struct daemon_options options = {.source.log_level = -1};

    log_open("rnicd", LOG_LEVEL_INFO);
    bool check = read_options(argc, argv, &options);

    if (!options.source.path && !options.is_private) {
        options.source.path = RNIC_CONFIG_PATH;
        options.source.optional = true;
    }
    struct config *config = config_read(&options.source, stderr);

    if (!config)
        return EXIT_FAILURE;
    if (check) {
        config_print(config, stdout);
        config_free(config);
        return EXIT_SUCCESS;
    }
    signal(SIGPIPE, SIG_IGN);
    allow_all_descriptors();
    return daemon_run(&options, config) ? EXIT_FAILURE : EXIT_SUCCESS;
}
