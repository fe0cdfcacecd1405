cli_sources += files('command.c', 'report.c', 'verbs_program.c')

# An ordinary verbs program, which `rnicctl selftest` runs on the provider.
executable(
  'rnic-selftest',
  files('program/loop.c', 'program/main.c', 'program/transfers.c'),
  dependencies: [base, jansson, dependency('libibverbs')],
  install: true,
  install_dir: provider_dir,
)
