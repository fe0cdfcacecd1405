unit_tests += {
  'adapter-memory': {
    'sources': files('party.c', 'patience.c', 'region.c', 'relay.c'),
    'include_directories': include_directories('../../../src/provider'),
    'dependencies': [adapter],
  },
}
