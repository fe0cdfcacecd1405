adapter_sources += files(
  'alias.c',
  'batch.c',
  'copier.c',
  'patience.c',
  'proxy.c',
  'region.c',
  'relay.c',
  'space.c',
  'thread_state.c',
)
adapter_dependencies += threads
