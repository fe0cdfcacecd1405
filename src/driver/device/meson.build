driver_sources += files(
  'attach.c',
  'capabilities.c',
  'device.c',
  'identify.c',
  'life.c',
  'port.c',
  'stages.c',
  'statistics.c',
  'vport.c',
  'vport_commands.c',
  'vport_sink.c',
)
