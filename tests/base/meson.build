unit_tests += {
  'base-unit': {
    'sources': files('layout.c', 'lines.c', 'log.c', 'map.c', 'quantity.c', 'text.c'),
    'dependencies': [base],
  },
}
