verbs_tests += {
  'explain-basic': {
    'sources': files('explained.c', 'failures.c'),
    'dependencies': [jansson, verbs_fixture],
    'modes': ['extended', 'native', 'packets', 'wire'],
  },
  'explain-extended': {
    'sources': files('explained.c', 'extensions.c'),
    'dependencies': [jansson, verbs_fixture],
    'modes': ['extended', 'packets', 'wire'],
  },
}

bats_tests += {'explain-run': {'file': files('run.bats')}}
