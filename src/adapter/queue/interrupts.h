/* MSI-X vectors, each of which signals an eventfd that the client gave. */
#pragma once

#include <stdint.h>

enum {
    INTERRUPTS_MIN = 2,    /* Linux's driver needs as many */
    INTERRUPTS_MAX = 2048, /* MSI-X's own limit */
};

struct interrupts {
    uint32_t count;
    int fd[INTERRUPTS_MAX]; /* negative while the vector is not connected */
};

void interrupts_init(struct interrupts *interrupts, uint32_t count);

/* Takes `fd`, which may be negative, in place of the vector's last one. */
void interrupts_connect(struct interrupts *interrupts, uint32_t vector, int fd);

void interrupts_disconnect_all(struct interrupts *interrupts);

/* Does nothing if the vector is not connected. */
void interrupts_raise(struct interrupts *interrupts, uint32_t vector);
