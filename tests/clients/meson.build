executable(
  'clients',
  files(
    'address_space.c',
    'closed_descriptors.c',
    'closing_channel.c',
    'deaths.c',
    'lost_memory.c',
    'no_descriptors.c',
    'peers.c',
    'process.c',
    'quotas.c',
    'raw_calls.c',
    'refusals.c',
    'reused_pid.c',
    'root.c',
    'scale.c',
    'scribbling.c',
    'signals.c',
    'slow_pages.c',
    'stalled_memory.c',
    'victim.c',
  ),
  dependencies: [base, dependency('fuse3'), dependency('librdmacm'), formats, jansson, test_main, verbs_fixture],
  export_dynamic: true, # for process.c's sched_yield()
)

shared_module('second-exit', 'second_exit.c', dependencies: threads)
executable('reach', 'reach.c', dependencies: [test_main, verbs_fixture])

foreach name : ['deaths', 'descriptors', 'isolation', 'limits', 'process', 'quotas', 'scale', 'soak']
  bats_tests += {'clients-' + name: {'file': files(name + '.bats'), 'timeout': 900}}
endforeach
bats_tests += {'clients-users': {'file': files('users.bats'), 'as_caller': true}}
