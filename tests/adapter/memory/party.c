/* Starts the processes whose memory the tests copy. */
#include "party.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "copier/copier.h"

enum {
    PAGE_SHIFT = 12,
    PAGES = PARTY_BYTES >> PAGE_SHIFT,
};

static struct dma_space space;

static void obey(const struct party *party, int socket)
{
    struct copier copier = {0};
    char act = 0;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    copier_start(&copier, party->process.copier);
    if (party->kind != PARTY_WITH_COPIER)
        copier_stop(&copier);
    while (write(socket, &act, 1) == 1 && read(socket, &act, 1) == 1) {
        if (act == PARTY_UNMAP_SECOND_HALF)
            mprotect(party->memory + PARTY_BYTES / 2, PARTY_BYTES / 2, PROT_NONE);
        if (act == PARTY_CLOSE_FILE)
            close(party->file);
        if (act == PARTY_EXEC && dup2(socket, STDOUT_FILENO) >= 0)
            execlp("sh", "sh", "-c", "echo; read -r _ <&1", NULL);
    }
    _exit(0);
}

static void start_process(struct party *party)
{
    char path[32];
    int ends[2];

    party->process.copier = mmap(copier_unlikely_address(), sizeof(struct ext_copier),
                                 PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(party->process.copier != MAP_FAILED && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    party->process.pid = fork();
    if (!party->process.pid)
        obey(party, ends[1]);
    close(ends[1]);
    party->socket = ends[0];
    ck_assert_int_eq(read(party->socket, path, 1), 1);
    snprintf(path, sizeof(path), "/proc/%d/mem", party->process.pid);
    party->process.fd = party->kind == PARTY_BY_DESCRIPTOR ? open(path, O_RDWR) : -1;
}

static void make_region(struct party *party, struct rng *rng)
{
    uint64_t pages[PAGES];

    for (unsigned i = 0; i < PAGES; i++) {
        unsigned other = rng ? (unsigned)rng_below(rng, i + 1) : i;

        pages[i] = other == i ? 0 : pages[other];
        pages[other] = party->iova + ((uint64_t)i << PAGE_SHIFT);
    }
    ck_assert(!dma_region_create(&space, PARTY_BYTES, 0, PAGE_SHIFT, PAGES, &party->region) &&
              !dma_region_add_pages(party->region, pages, PAGES));
}

void party_start(struct party *party, enum party_kind kind, struct rng *rng)
{
    static uint64_t last_iova;
    bool shared = kind == PARTY_SHARED_FILE;

    *party = (struct party){.kind = kind, .iova = last_iova += PARTY_BYTES};
    party->file = shared ? memfd_create("party", 0) : -1;
    ck_assert(!shared || !ftruncate(party->file, PARTY_BYTES));
    party->memory = mmap(NULL, PARTY_BYTES, PROT_READ | PROT_WRITE,
                         shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, party->file, 0);
    if (kind != PARTY_OURS)
        start_process(party);
    const struct dma_mapping mapping = {
        .iova = party->iova,
        .size = PARTY_BYTES,
        .process = kind == PARTY_OURS ? NULL : &party->process,
        .address = (uintptr_t)party->memory,
        .alias = kind == PARTY_OURS || kind == PARTY_BY_DESCRIPTOR ? NULL : &party->alias,
        .readable = true,
        .writable = true,
    };

    alias_init(&party->alias, &mapping);
    ck_assert_int_eq(dma_space_map(&space, &mapping), 0);
    make_region(party, rng);
}

void party_stop(struct party *party)
{
    dma_region_destroy(party->region);
    dma_space_unmap(&space, party->iova, party->iova);
    alias_clear(&party->alias);
    if (party->kind == PARTY_OURS)
        return;
    kill(party->process.pid, SIGKILL);
    waitpid(party->process.pid, NULL, 0);
}

void party_do(const struct party *party, enum party_act act)
{
    char byte = (char)act;

    ck_assert(write(party->socket, &byte, 1) == 1 && read(party->socket, &byte, 1) == 1);
}

void party_copy(const struct party *party, enum dma_direction direction, void *bytes, size_t length)
{
    struct dma_batch batch;

    dma_batch_start(&batch, direction);
    dma_batch_add(&batch, party->region, 0, bytes, length, true);
    ck_assert_int_eq(dma_batch_finish(&batch), 0);
}
