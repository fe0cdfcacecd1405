adapter_sources += files(
  'channel.c',
  
  'device_commands.c',
  'faults.c',
  'firmware.c',
  'grudging.c',
  'queue_commands.c',
  'region_commands.c',
)
