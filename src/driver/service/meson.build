driver_sources += files(
  'call.c',
  'client.c',
  'connection.c',
  'json.c',
  'method.c',
  'monitor.c',
  'params.c',
  'peer.c',
  'request.c',
  'service.c',
)
