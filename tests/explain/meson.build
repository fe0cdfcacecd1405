verbs_tests += {
  'explain-basic': {
    'sources': files('explained.c', 'failures.c'),
    'dependencies': [jansson, verbs_fixture],
    'modes': ['extended', 'native', 'packets', 'wire'],
  },
  'explain-extended': {
    'sources': files('explained.c', 'extensions.c', 'xrc.c'),
    'dependencies': [jansson, verbs_fixture],
    'modes': ['extended', 'packets', 'wire'],
  },
}

bats_tests += {'explain-run': {'file': files('run.bats')}}

executable(
  'mistakes',
  files('../../examples/loopback.c', 'mistakes.c'),
  include_directories: '../../examples',
  dependencies: [dependency('librdmacm'), system_verbs],
)
bats_tests += {'explain-refusals': {'file': files('refusals.bats')}}
