/* Computes the invariant CRC, and solves it for the IPv4 identification that sockets hide. */
#include "engine/wire/icrc.h"

#include <isa-l/crc.h>
#include <stdatomic.h>
#include <string.h>

#include "engine/wire/burst.h"

/* Polynomials are held as CRC-32 holds them: bit 31 is the constant term. */
#define POLYNOMIAL 0xedb88320U
#define ONE 0x80000000U

enum {
    ROUTE_HEADER = 8, /* InfiniBand's local route header, counted as all ones */
    IPV4_ID = 4,
    LONGEST = ROCE_IPV4_HEADERS + ROCE_MAX_PACKET,
};

static uint32_t compute(const uint8_t *headers, const uint8_t *packet, size_t size)
{
    uint8_t masked[ROUTE_HEADER + ROCE_IPV6_HEADERS + ROCE_BTH_SIZE];
    uint8_t *ip = masked + ROUTE_HEADER;
    uint8_t *bth;

    memset(masked, 0xff, ROUTE_HEADER);
    if (headers[0] >> 4 == 4) {
        bth = mempcpy(ip, headers, ROCE_IPV4_HEADERS);
        ip[1] = ip[8] = ip[10] = ip[11] = 0xff; /* type of service, time to live, checksum */
    } else {
        bth = mempcpy(ip, headers, ROCE_IPV6_HEADERS);
        ip[0] |= 0x0f;
        ip[1] = ip[2] = ip[3] = ip[7] = 0xff; /* traffic class, flow label, hop limit */
    }
    memcpy(bth, packet, ROCE_BTH_SIZE);
    bth[-2] = bth[-1] = bth[4] = 0xff; /* UDP checksum, congestion bits */

    uint32_t crc = crc32_gzip_refl(0, masked, bth + ROCE_BTH_SIZE - masked);
    return crc32_gzip_refl(crc, packet + ROCE_BTH_SIZE, size - ROCE_BTH_SIZE - ROCE_ICRC_SIZE);
}

static uint32_t mismatch(const uint8_t *headers, const uint8_t *packet, size_t size)
{
    uint32_t stored;

    memcpy(&stored, packet + size - ROCE_ICRC_SIZE, sizeof(stored));
    return stored ^ compute(headers, packet, size);
}

static uint32_t multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;

    for (; a; a <<= 1) {
        product ^= a & ONE ? b : 0;
        b = b >> 1 ^ (b & 1 ? POLYNOMIAL : 0);
    }
    return product;
}

/* x to the power of -32 `words`: multiplying by it runs the CRC backwards over that many. */
static uint32_t rewind_factor(size_t words)
{
    static _Atomic uint32_t known[LONGEST / 4 + 1];
    uint32_t factor = atomic_load_explicit(&known[words], memory_order_relaxed);

    if (factor)
        return factor;
    factor = ONE;
    for (size_t bit = 0; bit < 32 * words; bit++)
        factor = factor & ONE ? (factor ^ POLYNOMIAL) << 1 | 1 : factor << 1;
    atomic_store_explicit(&known[words], factor, memory_order_relaxed);
    return factor;
}

void roce_icrc_seal(const uint8_t *headers, uint8_t *packet, size_t size)
{
    uint32_t crc = compute(headers, packet, size);

    memcpy(packet + size - ROCE_ICRC_SIZE, &crc, sizeof(crc));
}

bool roce_icrc_check(const uint8_t *headers, const uint8_t *packet, size_t size)
{
    return mismatch(headers, packet, size) == 0;
}

bool roce_icrc_recover_id(uint8_t *headers, const uint8_t *packet, size_t size)
{
    if (size % 4 || size > ROCE_MAX_PACKET)
        return false;

    uint32_t difference = mismatch(headers, packet, size);
    if (!difference)
        return true;

    /*
     * A CRC is linear, so the mismatch, run back to the header's second word, is the change to that
     * word that would explain it. Only its first two bytes, the identification, may change.
     */
    size_t words = (ROCE_IPV4_HEADERS - IPV4_ID + size - ROCE_ICRC_SIZE) / 4;
    difference = multiply(difference, rewind_factor(words));
    if (difference >> 16)
        return false;
    headers[IPV4_ID] ^= difference;
    headers[IPV4_ID + 1] ^= difference >> 8;
    return true;
}

enum roce_identification roce_icrc_class_of_id(const uint8_t *headers)
{
    unsigned id = headers[IPV4_ID] << 8 | headers[IPV4_ID + 1];

    return !id ? ROCE_ID_ZERO : id < BURST_PACKETS ? ROCE_ID_SMALL : ROCE_ID_ANY;
}

bool roce_icrc_fits_peer(enum icrc_peer *peer, enum roce_identification identification)
{
    static const uint8_t next[][ROCE_ID_ANY + 1] = {
        [ICRC_PEER_NEW] = {ICRC_PEER_NEW, ICRC_PEER_SEEN_ZERO, ICRC_PEER_NEW, ICRC_PEER_OTHER},
        [ICRC_PEER_SEEN_ZERO] = {ICRC_PEER_SEEN_ZERO, ICRC_PEER_SOCKET, ICRC_PEER_SEEN_ZERO,
                                 ICRC_PEER_OTHER},
        [ICRC_PEER_SOCKET] = {ICRC_PEER_SOCKET, ICRC_PEER_SOCKET, ICRC_PEER_SOCKET,
                              ICRC_PEER_DOUBTED},
        [ICRC_PEER_DOUBTED] = {ICRC_PEER_DOUBTED, ICRC_PEER_SOCKET, ICRC_PEER_SOCKET,
                               ICRC_PEER_OTHER},
        [ICRC_PEER_OTHER] = {ICRC_PEER_OTHER, ICRC_PEER_OTHER, ICRC_PEER_OTHER, ICRC_PEER_OTHER},
    };

    *peer = next[*peer][identification];
    return *peer != ICRC_PEER_DOUBTED || identification != ROCE_ID_ANY;
}
