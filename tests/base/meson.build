unit_tests += {
  'base-unit': {
    'sources': files('held.c', 'json.c', 'layout.c', 'lines.c', 'log.c', 'map.c', 'quantity.c', 'text.c'),
    'dependencies': [base, jansson],
  },
}
