executable(
  'clients',
  files(
    'closed_descriptors.c',
    'deaths.c',
    'lost_memory.c',
    'no_descriptors.c',
    'quotas.c',
    'raw_calls.c',
    'refusals.c',
    'reused_pid.c',
    'scale.c',
    'scribbling.c',
    'stalled_memory.c',
    'victim.c',
  ),
  dependencies: [base, dependency('fuse3'), dependency('librdmacm'), formats, jansson, test_main, verbs_fixture],
)

executable('reach', 'reach.c', dependencies: [test_main, verbs_fixture])

foreach name : ['deaths', 'descriptors', 'isolation', 'limits', 'quotas', 'scale', 'soak']
  bats_tests += {'clients-' + name: {'file': files(name + '.bats'), 'timeout': 900}}
endforeach
