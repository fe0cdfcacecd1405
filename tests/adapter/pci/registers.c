/* Configuration space and BAR0, as a bus and a driver probe them. */
#include <linux/pci_regs.h>

#include "adapter/support/rig.h"
#include "support/test.h"

#define CONFIG VFIO_PCI_CONFIG_REGION_INDEX

TEST_FIXTURE(rig_start, rig_stop);

static uint64_t find_capability(uint8_t id)
{
    uint64_t at = rig_read(CONFIG, PCI_CAPABILITY_LIST, 1);

    while (at && rig_read(CONFIG, at, 1) != id)
        at = rig_read(CONFIG, at + PCI_CAP_LIST_NEXT, 1);
    ck_assert_uint_ne(at, 0);
    return at;
}

static bool channel_is_open(void)
{
    return rig.function->shared.queues.page_users[DOORBELL_DRIVER_PAGE];
}

TEST(the_function_is_a_mana_vf_whatever_is_written)
{
    rig_write(CONFIG, PCI_VENDOR_ID, 4, 0);
    rig_write(CONFIG, 0x100, 4, UINT32_MAX);
    ck_assert_uint_eq(rig_read(CONFIG, PCI_VENDOR_ID, 4), 0x00ba1414);
    ck_assert_uint_eq(rig_read(CONFIG, PCI_CLASS_REVISION, 4), 0x02000001);
    ck_assert_uint_eq(rig_read(CONFIG, 0x100, 4), 0);
}

TEST(bars_tell_their_sizes)
{
    for (int bar = 0; bar < 6; bar++)
        rig_write(CONFIG, PCI_BASE_ADDRESS_0 + 4 * bar, 4, UINT32_MAX);
    ck_assert_uint_eq(rig_read(CONFIG, PCI_BASE_ADDRESS_0, 8), 0xffffffffff00000c);
    ck_assert_uint_eq(rig_read(CONFIG, PCI_BASE_ADDRESS_2, 8), 0);
    ck_assert_uint_eq(rig_read(CONFIG, PCI_BASE_ADDRESS_4, 8), 0xffffffffffff000c);
}

TEST(msix_has_the_vectors_asked_for_in_bar_four)
{
    uint64_t msix = find_capability(PCI_CAP_ID_MSIX);

    ck_assert_uint_eq(rig_read(CONFIG, msix + PCI_MSIX_FLAGS, 2), RIG_VECTORS - 1);
    ck_assert_uint_eq(rig_read(CONFIG, msix + PCI_MSIX_TABLE, 4), 4);
    ck_assert_uint_eq(rig_read(4, 0, 8), 0);
}

TEST(registers_read_the_same_in_four_bytes_as_in_eight)
{
    ck_assert_uint_eq(rig_read(0, 0x00, 4), 0x01000000);
    ck_assert_uint_eq(rig_read(0, 0x08, 8), 4096);
    ck_assert_uint_eq(rig_read(0, 0x08, 4), 4096);
    ck_assert_uint_eq(rig_read(0, 0x0c, 4), 0);
    ck_assert_uint_eq(rig_read(0, 0x10, 2), 4096);
    ck_assert_uint_eq(rig_read(0, 0x18, 8), 0x40);
    ck_assert_uint_eq(rig_read(0, 4096, 8), 0);
}

TEST(without_memory_decoding_the_bar_reads_ones_and_takes_no_write)
{
    rig_write(CONFIG, PCI_COMMAND, 2, PCI_COMMAND_MASTER);
    ck_assert_uint_eq(rig_read(0, 0x08, 8), UINT64_MAX);
    rig_write(0, 0x40 + 28, 4, MANA_WINDOW_DESTROY);
    ck_assert(channel_is_open());
}

TEST(without_bus_mastering_there_is_no_channel)
{
    struct mana_window window = {0};

    rig_write(CONFIG, PCI_COMMAND, 2, PCI_COMMAND_MEMORY);
    ck_assert(!channel_is_open());
    for (int ring = 0; ring < MANA_WINDOW_RINGS; ring++)
        mana_window_set_ring(&window, ring, rig_allocate(MANA_PAGE_SIZE));
    ck_assert_uint_ne(rig_window(MANA_WINDOW_ESTABLISH, &window), 0);
    rig_enable();
    ck_assert_uint_eq(rig_window(MANA_WINDOW_ESTABLISH, &window), 0);
}

TEST(a_function_level_reset_forgets_the_driver_and_keeps_the_mappings)
{
    uint64_t express = find_capability(PCI_CAP_ID_EXP);

    ck_assert(rig_read(CONFIG, express + PCI_EXP_DEVCAP, 4) & PCI_EXP_DEVCAP_FLR);
    rig_write(CONFIG, express + PCI_EXP_DEVCTL, 2, PCI_EXP_DEVCTL_BCR_FLR);
    ck_assert(!channel_is_open());
    ck_assert_uint_eq(rig_read(CONFIG, PCI_COMMAND, 2), 0);
    rig_enable();
    rig_establish();
}

TEST(the_window_takes_a_timeout_report_and_refuses_what_it_does_not_know)
{
    ck_assert_uint_eq(rig_window(MANA_WINDOW_REPORT_TIMEOUT, NULL), 0);
    ck_assert_uint_ne(rig_window(7, NULL), 0);
    rig_write(0, 0x40 + 28, 4, MANA_WINDOW_DESTROY | MANA_WINDOW_RESPONSE);
    ck_assert_uint_eq(rig_read(0, 0x40 + 28, 4), 0x182);
    ck_assert(channel_is_open());
}
