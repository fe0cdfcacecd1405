transport_sources = files(
  'answers.c',
  'dialogue.c',
  'icrc.c',
  'packet.c',
  'path.c',
  'qp.c',
  'requester.c',
  'responder.c',
  'responses.c',
  'retry.c',
  'window.c',
)
isal = dependency('libisal')

adapter_sources += transport_sources
adapter_dependencies += isal
