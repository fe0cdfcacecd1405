/* Parses the command line of bytecheck from one table, which also gives its help. */
#include "options.h"

#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/random.h"

const char *const operation_names[OP_COUNT] = {
    "send", "send-imm", "write", "write-imm", "read", "send-inv", "fetch-add", "compare-swap",
};

enum kind {
    FLAG,
    NUMBER,
    TEXT,
    OPERATIONS
};

#define OWN(field) offsetof(struct options, field)
#define SHARED(field) offsetof(struct options, workload.field)

static const struct setting {
    const char *name;
    char letter;
    enum kind kind;
    size_t offset;
    uint64_t low, high;
    const char *help;
} settings[] = {
    {"pair", 'P', FLAG, OWN(pair), 0, 0, "run both sides, as two processes"},
    {"port", 'p', TEXT, OWN(port), 0, 0, "TCP port (18515)"},
    {"device", 'd', TEXT, OWN(device), 0, 0, "RDMA device (the first)"},
    {"gid", 'g', NUMBER, OWN(gid_index), 0, 255, "GID index (0)"},
    {"memory", 'M', TEXT, OWN(memory), 0, 0,
     "heap, stack, static, anonymous, shared, file, private-file, huge or hugetlb"},
    {"events", 'e', FLAG, OWN(events), 0, 0, "sleep on a completion channel"},
    {"deadline", 'D', NUMBER, OWN(deadline), 1, 86400, "seconds for any one wait (60)"},
    {"seed", 'S', NUMBER, SHARED(seed), 0, UINT64_MAX, "(RNIC_TEST_SEED, or 1)"},
    {"operations", 'o', OPERATIONS, SHARED(operations), 0, 0,
     "of send,send-imm,write,write-imm,read (these five),send-inv,fetch-add,compare-swap"},
    {"rounds", 'n', NUMBER, SHARED(rounds), 0, UINT64_MAX, "(50)"},
    {"depth", 't', NUMBER, SHARED(depth), 1, MAX_DEPTH, "transfers each way in a round (4)"},
    {"qps", 'q', NUMBER, SHARED(qps), 1, MAX_QPS, "queue pairs (1)"},
    {"max-size", 's', NUMBER, SHARED(max_size), 8, 1 << 30, "longest transfer (256K)"},
    {"segments", 'G', NUMBER, SHARED(segments), 1, MAX_SEGMENTS, "most in one request (4)"},
    {"inline", 'I', NUMBER, SHARED(inline_size), 0, 4096, "longest inline transfer (0)"},
    {"region", 'r', NUMBER, SHARED(region), 1, 1ULL << 40, "bytes to register (what is needed)"},
    {"sweep", 'w', FLAG, SHARED(sweep), 0, 0, "also write and read the whole region"},
    {"late-receives", 'L', FLAG, SHARED(late_receives), 0, 0, "post receives after the sends"},
    {"no-fences", 'F', FLAG, SHARED(no_fences), 0, 0, "fence no request"},
    {"mtu", 'm', NUMBER, SHARED(mtu), 256, 4096, "path MTU (the largest that both have)"},
    {"psn", 'N', NUMBER, SHARED(psn), 0, 0xffffff, "first PSN (just below the wrap)"},
    {"ack-timeout", 'u', NUMBER, SHARED(ack_timeout), 0, 31, "4.096 us * 2^N (14)"},
};

#define SETTING_COUNT (sizeof(settings) / sizeof(settings[0]))

static _Noreturn void usage(FILE *stream, int status)
{
    fputs("Usage: bytecheck [OPTION...] [SERVER]\n"
          "Moves random data both ways over RC queue pairs, checks every byte, and prints what\n"
          "this side started as JSON. From --seed on, the client's options hold for both sides.\n",
          stream);
    for (const struct setting *each = settings; each < settings + SETTING_COUNT; each++)
        fprintf(stream, "  -%c, --%-14s %s\n", each->letter, each->name, each->help);
    exit(status);
}

static uint64_t parse_number(const struct setting *setting, const char *text)
{
    static const char units[] = "KMG";
    char *end;
    uint64_t value = strtoull(text, &end, 0);
    const char *unit = *end ? strchr(units, *end) : NULL;

    if (unit) {
        value <<= 10 * (unit - units + 1);
        end++;
    }
    if (end == text || *end || value < setting->low || value > setting->high)
        errx(2, "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", setting->name,
             setting->low, setting->high, text);
    return value;
}

static uint64_t parse_operations(char *text)
{
    uint64_t set = 0;

    for (const char *name; (name = strsep(&text, ","));) {
        int operation = 0;

        while (operation < OP_COUNT && strcmp(name, operation_names[operation]) != 0)
            operation++;
        if (operation == OP_COUNT)
            errx(2, "unknown operation '%s'", name);
        set |= 1U << operation;
    }
    return set;
}

static void apply(struct options *options, int letter)
{
    const struct setting *setting = settings;

    while (setting->letter != letter) {
        if (++setting == settings + SETTING_COUNT)
            usage(letter == 'h' ? stdout : stderr, letter == 'h' ? 0 : 2);
    }

    void *field = (char *)options + setting->offset;

    if (setting->kind == TEXT)
        *(const char **)field = optarg;
    else if (setting->kind == OPERATIONS)
        *(uint64_t *)field = parse_operations(optarg);
    else
        *(uint64_t *)field = setting->kind == FLAG ? 1 : parse_number(setting, optarg);
}

static void size_region(struct workload *workload)
{
    uint64_t slot = workload->max_size + (workload->segments + 2) * MAX_GAP;
    uint64_t needed = 2 * workload->depth * slot;

    if (!workload->region)
        workload->region = needed;
    if (workload->region < needed)
        errx(2, "this --depth and --max-size need a --region of %" PRIu64 " bytes", needed);
}

void options_parse(struct options *options, int argc, char **argv)
{
    struct option names[SETTING_COUNT + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * SETTING_COUNT + 2] = "h";
    size_t used = 1;

    *options = (struct options){.port = "18515", .memory = "heap", .deadline = 60};
    options->workload = (struct workload){.seed = test_seed(),
                                          .operations = (1U << OP_SEND_INV) - 1,
                                          .rounds = 50,
                                          .depth = 4,
                                          .qps = 1,
                                          .max_size = 256 << 10,
                                          .segments = 4,
                                          .mtu = 4096,
                                          .psn = 0xffff00,
                                          .ack_timeout = 14};
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &settings[i];

        names[i + 1] = (struct option){setting->name, setting->kind != FLAG, NULL, setting->letter};
        letters[used++] = setting->letter;
        if (setting->kind != FLAG)
            letters[used++] = ':';
    }
    for (int letter; (letter = getopt_long(argc, argv, letters, names, NULL)) != -1;)
        apply(options, letter);
    if (argc - optind > (options->pair ? 0 : 1))
        usage(stderr, 2);
    options->server = argv[optind];
    size_region(&options->workload);
}
