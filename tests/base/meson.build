unit_tests += {
  'base-unit': {
    'sources': files(
      'agenda.c',
      'guard.c',
      'held.c',
      'json.c',
      'layout.c',
      'lines.c',
      'linger.c',
      'log.c',
      'map.c',
      'quantity.c',
      'sealed_file.c',
      'text.c',
    ),
    'dependencies': [base, jansson, cc.find_library('m')],
  },
}
