executable(
  'differential',
  files('compare.c', 'perform.c', 'request.c', 'rulings.c', 'step.c'),
  dependencies: [test_main, verbs_fixture],
)
