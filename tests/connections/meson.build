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
      'refusals.c',
    ),
    'dependencies': [rdmacm, system_verbs, threads],
    'modes': ['extended', 'native'],
  },
}

executable('cmcycles', 'cmcycles.c', dependencies: [rdmacm, system_verbs])

foreach name : ['cycles', 'network', 'wire']
  bats_tests += {'connections-' + name: {'file': files(name + '.bats'), 'timeout': 900}}
endforeach

unit_tests += {
  'cm-protocol': {
    'sources': files(
      'protocol/exchanges.c',
      'protocol/messages.c',
      'protocol/network.c',
      'protocol/schedules.c',
    ),
    'dependencies': [driver],
  },
}
