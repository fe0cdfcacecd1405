adapter_sources += files(
  '../function.c',
  '../options.c',
  'config.c',
  'connection.c',
  'contexts.c',
  'crowding.c',
  'doorbell.c',
  'interrupts.c',
  'listener.c',
  'mappings.c',
  'registers.c',
  'session.c',
)
