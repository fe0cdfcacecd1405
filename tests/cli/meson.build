executable(
  'holder',
  files('../../examples/loopback.c', 'holder.c'),
  include_directories: '../../examples',
  dependencies: [dependency('librdmacm'), system_verbs],
)

executable(
  'leaver',
  files('../../examples/loopback.c', 'leaver.c'),
  include_directories: '../../examples',
  dependencies: system_verbs,
)

bats_tests += {'cli-guests': {'file': files('guests.bats'), 'as_caller': true}}
foreach name : ['devices', 'doctor', 'grammar', 'inheritance', 'interfaces', 'jobs', 'json', 'kernel_view', 'reach', 'run', 'text', 'watching']
  bats_tests += {'cli-' + name: {'file': files(name + '.bats')}}
endforeach
foreach name : ['ceph', 'frameworks']
  bats_tests += {'cli-' + name: {'file': files(name + '.bats'), 'suite': 'applications', 'timeout': 900}}
endforeach
