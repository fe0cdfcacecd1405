cli_sources = files(
  'commands/capture.c',
  'commands/daemon.c',
  'commands/dev.c',
  'commands/explain.c',
  'commands/fault.c',
  'commands/generic.c',
  'commands/job.c',
  'commands/link.c',
  'commands/monitor.c',
  'commands/netns.c',
  'commands/resource.c',
  'commands/run.c',
  'commands/stats.c',
  'commands/top.c',
  'counters/print.c',
  'counters/prometheus.c',
  'counters/rates.c',
  'doctor/command.c',
  'doctor/hardware.c',
  'doctor/host.c',
  'doctor/network.c',
  'grammar/complete.c',
  'grammar/help.c',
  'grammar/manual.c',
  'grammar/parse.c',
  'grammar/value.c',
  'grammar/words.c',
  'invocation/command.c',
  'invocation/rpc.c',
  'invocation/watch.c',
  'offload/offload.c',
  'outcome/failures.c',
  'outcome/outcome.c',
  'outcome/traffic.c',
  'output/format.c',
  'output/print.c',
  'run/daemon.c',
  'run/environment.c',
  'run/inheritance.c',
  'run/job.c',
  'run/keeper.c',
  'run/private.c',
  'run/program.c',
  'table.c',
)
cli_dependencies = [base, jansson, dependency('smartcols')]

subdir('check')
subdir('pci')
subdir('selftest')

cli_library = static_library('cli', cli_sources, dependencies: cli_dependencies)
cli = declare_dependency(
  link_with: cli_library,
  include_directories: include_directories('.'),
  dependencies: cli_dependencies,
)

rnicctl = executable('rnicctl', 'main.c', dependencies: cli, install: true)
