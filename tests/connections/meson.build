rdmacm = dependency('librdmacm')

verbs_tests += {
  'verbs-cm': {
    'sources': files(
      'addresses.c',
      'channels.c',
      'connecting.c',
      'datagrams.c',
      'ending.c',
      'fixture.c',
      'losses.c',
      'polling.c',
      'random_calls.c',
      'refusals.c',
    ),
    'dependencies': [rdmacm, system_verbs, threads],
  },
  'verbs-cm-extended': {
    'sources': files('extensions.c', 'fixture.c'),
    'dependencies': [rdmacm, system_verbs],
    'modes': ['extended', 'system'],
  },
  'verbs-cm-strays': {
    'sources': files('fixture.c', 'strays.c'),
    'dependencies': [rdmacm, system_verbs],
    'modes': ['extended'],
  },
}

executable('cmcycles', 'cmcycles.c', dependencies: [rdmacm, system_verbs])
executable('flush-peer', 'flush_peer.c', dependencies: [rdmacm, system_verbs, check.partial_dependency(compile_args: true), test_random])

foreach name, suite : {'extensions': 'system', 'cycles': 'applications', 'network': 'system', 'wire': 'system'}
  bats_tests += {'connections-' + name: {'file': files(name + '.bats'), 'suite': suite, 'timeout': 900}}
endforeach

unit_tests += {
  'cm-protocol': {
    'sources': files(
      'protocol/exchanges.c',
      'protocol/messages.c',
      'protocol/network.c',
      'protocol/schedules.c',
      'protocol/waiting_room.c',
    ),
    'dependencies': [driver],
  },
}
