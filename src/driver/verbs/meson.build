driver_sources += files(
  'context_methods.c',
  'memory_methods.c',
  'qp_methods.c',
  'queue_methods.c',
  'raw_methods.c',
  'request.c',
  'verbs.c',
  'xrc_methods.c',
)
