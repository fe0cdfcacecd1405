driver_sources += files(
  'adapter.c',
  'admin.c',
  'daemon.c',
  'devices.c',
  'explanations.c',
  'links.c',
  'objects.c',
  'resources.c',
  'runs.c',
  'selection.c',
  'statistics.c',
)
