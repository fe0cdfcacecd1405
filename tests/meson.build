# Turns the entries that each area's meson.build adds to these three tables into tests.
# docs/testing.md describes the keys.
unit_tests = {}
verbs_tests = {}
bats_tests = {}

test_env = {'RNIC_SOURCE': meson.project_source_root(), 'RNIC_BUILD': meson.project_build_root()}

subdir('support')

foreach area : [
  'base',
  'mana',
  'adapter',
  'engine',
  'driver',
  'provider',
  'cli',
  'service',
  'verbs',
  'wire',
  'connections',
  'programs',
  'pyverbs',
  'differential',
  'explain',
  'check',
  'clients',
  'memory',
  'applications',
  'examples',
  'completions',
  'docs',
  'package',
  'models',
  'fuzz',
  'guest',
]
  subdir(area)
endforeach

foreach name, entry : unit_tests + verbs_tests
  program = executable(
    name,
    entry['sources'],
    c_args: entry.get('c_args', []),
    link_args: entry.get('link_args', []),
    include_directories: entry.get('include_directories', []),
    dependencies: [test_main] + entry.get('dependencies', []),
  )
  limit = entry.get('timeout', 300)
  if name in unit_tests
    test(name, program, suite: 'unit', protocol: 'tap', env: test_env, timeout: limit)
  else
    foreach mode : entry.get('modes', ['extended', 'native'])
      test(
        name + '-' + mode,
        as_user,
        args: [on_device, mode, program],
        suite: 'verbs',
        protocol: 'tap',
        env: test_env,
        timeout: limit,
      )
    endforeach
  endif
endforeach

foreach name, entry : bats_tests
  test(
    name,
    entry.get('as_caller', false) ? find_program('env') : as_user,
    args: ['bats', '--tap', '--print-output-on-failure', entry['file']],
    suite: entry.get('suite', 'system'),
    protocol: 'tap',
    env: test_env,
    timeout: entry.get('timeout', 300),
  )
endforeach
