gdma_sources = files(
  'command.c',
  'command_table.c',
  'eq.c',
  'gdma.c',
  'hwc.c',
  'hwc_start.c',
  'queue.c',
  'region.c',
  'vectors.c',
  'window.c',
)
driver_sources += gdma_sources
