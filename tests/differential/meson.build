executable(
  'differential',
  files('compare.c', 'extras.c', 'perform.c', 'record.c', 'request.c', 'rulings.c', 'step.c', 'trace.c'),
  dependencies: [test_main, verbs_fixture],
)

bats_tests += {'differential-paths': {'file': files('paths.bats')}}
