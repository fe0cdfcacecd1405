# The tests of `rnicctl check`.
executable(
  'check-programs',
  files('habits.c', 'mistakes.c', 'scene.c'),
  dependencies: [ibverbs, threads],
  c_args: ['-g', '-fno-optimize-sibling-calls'], # the tests look for each caller's line in the stacks
)

bats_tests += {
  'check-rules': {'file': files('rules.bats')},
  'check-command': {'file': files('command.bats')},
  'check-others': {'file': files('programs.bats')},
}
