/* What the scripted bus, channel and PF share. */
#pragma once

#include "mana/registers.h"
#include "scripted/script.h"

/* bus.c */
struct bus_mapping *mapping_at(uint64_t address);
void *host_at(uint64_t address);
void raise_vector(uint32_t vector);

/* channel.c */
void channel_reset(void);
void channel_establish(const struct mana_window *window);
void channel_ring(uint32_t doorbell, uint64_t value);
uint32_t channel_add_eq(void *ring, uint32_t size, uint32_t vector);
bool channel_remove_eq(uint32_t id);

/* pf.c */
void pf_reset(void);
void pf_serve(const union message *request, struct reply *reply);
bool pf_uses(const struct bus_mapping *mapping);
