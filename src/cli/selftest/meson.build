cli_sources += files('command.c', 'report.c', 'verbs_program.c')

selftest_dependencies = [base, dependency('libibverbs')]
selftest_steps = declare_dependency(
  link_with: static_library(
    'selftest-steps',
    files('program/loop.c', 'program/transfers.c'),
    dependencies: selftest_dependencies,
  ),
  include_directories: 'program',
  dependencies: selftest_dependencies,
)

# An ordinary verbs program, which `rnicctl selftest` runs on the provider.
executable(
  'rnic-selftest',
  'program/ethernet.c',
  'program/main.c',
  dependencies: [selftest_steps, formats, jansson],
  install: true,
  install_dir: provider_dir,
)
