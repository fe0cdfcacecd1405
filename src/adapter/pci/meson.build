adapter_sources += files(
  '../options.c',
  'function.c',
  'config.c',
  'connection.c',
  'contexts.c',
  'listener.c',
  'mappings.c',
  'registers.c',
  'session.c',
)
