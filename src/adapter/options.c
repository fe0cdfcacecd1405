/* rnic-adapter's command line. */
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/quantity.h"

enum {
    DEFAULT_VECTORS = 1024,
    MAC_GROUP_BIT = 1,
    MAC_LOCAL_BIT = 2,
};

static const char usage[] =
    "Usage: rnic-adapter (--socket PATH | --fd N) [OPTION]...\n"
    "Serves a software MANA PCI function over vfio-user, to rnicd or to QEMU.\n"
    "\n"
    "  --socket PATH      listen there, and serve one client at a time\n"
    "  --fd N             serve the client on this connected socket, and exit when it leaves\n"
    "  --control PATH     also listen there for lines of JSON that set faults\n"
    "  --tap IF           send and receive Ethernet frames on this TAP interface\n"
    "  --udp IF           carry RoCEv2 on UDP port 4791 of this interface\n"
    "  --mac ADDRESS      the port's MAC address (default: random)\n"
    "  --no-extensions    offer only what MANA hardware has\n"
    "  --grudging         offer the least of that on which Linux's drivers work\n"
    "  --no-rdma          offer only the Ethernet device\n"
    "  --vports N         virtual Ethernet ports, 1 to 8 (default: 1)\n"
    "  --device-id ID     00ba, a virtual function (default); 00b9 or 00c1, a physical one\n"
    "  --max-page-size N  the largest page of a DMA region, 4K to 2G (default: 2G)\n"
    "  --vectors N        MSI-X vectors, 2 to 2048 (default: 1024)\n"
    "  --trace FILE       record PF commands, WQEs and doorbells, as lines of JSON\n"
    "  --log-level LEVEL  error, warning (default), info (says why requests are refused), debug\n"
    "  -h, --help         show this\n"
    "  -V, --version      show the version\n";

static const struct option long_options[] = {
    {"socket", required_argument, NULL, 's'},    {"fd", required_argument, NULL, 'f'},
    {"control", required_argument, NULL, 'c'},   {"tap", required_argument, NULL, 't'},
    {"udp", required_argument, NULL, 'u'},       {"mac", required_argument, NULL, 'm'},
    {"no-extensions", no_argument, NULL, 'n'},   {"max-page-size", required_argument, NULL, 'p'},
    {"vectors", required_argument, NULL, 'v'},   {"trace", required_argument, NULL, 'r'},
    {"log-level", required_argument, NULL, 'l'}, {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},         {"grudging", no_argument, NULL, 'g'},
    {"no-rdma", no_argument, NULL, 'e'},         {"vports", required_argument, NULL, 'o'},
    {"device-id", required_argument, NULL, 'd'}, {0},
};

static bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
    return !quantity_parse_size(text, number) && *number >= least && *number <= most;
}

/* Six pairs of hex digits, with colons, hyphens, dots or nothing between them. */
static bool parse_mac(const char *text, uint8_t mac[ETH_ALEN])
{
    static const uint8_t zero[ETH_ALEN];

    text += strspn(text, " \t");
    for (int i = 0; i < ETH_ALEN; i++, text += 2) {
        text += i && *text && strchr(":-.", *text);
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
            return false;
        mac[i] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return !text[strspn(text, " \t\r\n")] && !(mac[0] & MAC_GROUP_BIT) &&
           memcmp(mac, zero, ETH_ALEN) != 0;
}

/* This and the next return NULL, or what the option takes. */
static const char *take_profile_option(struct function_setup *function, int letter,
                                       const char *text)
{
    struct profile *profile = &function->profile;
    uint64_t number;
    char *end;

    switch (letter) {
    case 'e':
        profile->no_rdma = true;
        return NULL;
    case 'o':
        if (!parse_number(text, 1, PROFILE_MAX_VPORTS, &number))
            return "a number from 1 to 8";
        profile->vports = (uint32_t)number;
        return NULL;
    case 'd':
        number = strtoull(text, &end, 16);
        profile->device_id = (uint16_t)number;
        return !*end && number <= UINT16_MAX &&
                       mana_is_function(MANA_PCI_VENDOR, profile->device_id)
                   ? NULL
                   : "00ba, 00b9 or 00c1";
    default:
        profile->grudging |= letter == 'g';
        function->extensions = false;
        return NULL;
    }
}

static const char *take_option(struct options *options, int letter, const char *text)
{
    struct function_setup *function = &options->function;
    uint64_t number;

    switch (letter) {
    case 's':
    case 'c':
        *(letter == 's' ? &options->socket_path : &options->control_path) = text;
        return *text ? NULL : "a path";
    case 'f':
        if (!parse_number(text, 0, INT_MAX, &number))
            return "a descriptor's number";
        options->fd = (int)number;
        return NULL;
    case 't':
    case 'u':
        *(letter == 't' ? &options->tap_name : &function->udp_interface) = text;
        return *text && strlen(text) < IFNAMSIZ ? NULL : "an interface name of 1 to 15 bytes";
    case 'm':
        return parse_mac(text, function->mac) ? NULL : "a unicast address like 02:00:00:12:34:56";
    case 'p':
        if (!parse_number(text, MANA_PAGE_SIZE, FIRMWARE_LARGEST_PAGE, &number) ||
            !is_power_of_two(number))
            return "a power of two from 4K to 2G";
        function->max_page_size = number;
        return NULL;
    case 'v':
        if (!parse_number(text, INTERRUPTS_MIN, INTERRUPTS_MAX, &number))
            return "a number from 2 to 2048";
        function->vectors = (uint32_t)number;
        return NULL;
    case 'l':
        if (log_level_from_name(text) < 0)
            return "error, warning, info or debug";
        options->log_level = (enum log_level)log_level_from_name(text);
        return NULL;
    case 'r':
        options->trace_path = text;
        return NULL;
    default:
        return take_profile_option(function, letter, text);
    }
}

static int check_whole(const struct options *options, const char *extra)
{
    if (extra)
        log_error("unexpected argument '%s'; see rnic-adapter --help", extra);
    else if (!options->socket_path == (options->fd < 0))
        log_error("give one of --socket and --fd; see rnic-adapter --help");
    else if (options->tap_name && options->function.udp_interface)
        log_error("give --tap or --udp, not both: the adapter has one port");
    else
        return OPTIONS_RUN;
    return EXIT_USAGE;
}

int options_parse(struct options *options, int argc, char **argv)
{
    uint8_t *mac = options->function.mac;
    int letter, index = 0;

    *options = (struct options){
        .fd = -1,
        .log_level = LOG_LEVEL_WARNING,
        .function = {.vectors = DEFAULT_VECTORS,
                     .max_page_size = FIRMWARE_LARGEST_PAGE,
                     .extensions = true,
                     .tap_fd = -1},
    };
    if (getrandom(mac, ETH_ALEN, 0) < 0) {
        log_error("cannot choose a MAC address: %m");
        return EXIT_FAILURE;
    }
    mac[0] = (mac[0] & ~MAC_GROUP_BIT) | MAC_LOCAL_BIT;
    while ((letter = getopt_long(argc, argv, ":hV", long_options, &index)) != -1) {
        if (letter == 'h' || letter == 'V') {
            fputs(letter == 'h' ? usage : "rnic-adapter " RNIC_VERSION "\n", stdout);
            return EXIT_SUCCESS;
        }
        if (letter == '?' || letter == ':') {
            log_error("option '%s' %s; see rnic-adapter --help", argv[optind - 1],
                      letter == ':' ? "needs a value" : "is unknown or ambiguous");
            return EXIT_USAGE;
        }

        const char *wanted = take_option(options, letter, optarg);

        if (wanted) {
            log_error("--%s takes %s, not '%s'", long_options[index].name, wanted, optarg);
            return EXIT_USAGE;
        }
    }
    if (options->function.profile.grudging) {
        options->function.vectors = MIN(options->function.vectors, GRUDGING_VECTORS);
        options->function.max_page_size = MIN(options->function.max_page_size, GRUDGING_PAGE_SIZE);
    }
    return check_whole(options, argv[optind]);
}
