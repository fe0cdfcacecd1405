/* What the software adapter adds to MANA's regions, under EXT_FEATURE_PAGELESS_MRS. */
#pragma once

/*
 * A kind for MANA_CMD_CREATE_MR, with `virt.access` but no DMA region: a key for a region that is
 * paged on demand, or empty. Only the engines of the program that is given it know what it covers.
 */
enum {
    EXT_MR_PAGELESS = 0x7e
};
