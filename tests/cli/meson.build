executable(
  'holder',
  files('../../examples/loopback.c', 'holder.c'),
  include_directories: '../../examples',
  dependencies: [dependency('librdmacm'), system_verbs],
)

foreach name : ['devices', 'doctor', 'grammar', 'inheritance', 'json', 'run', 'text', 'watching']
  bats_tests += {'cli-' + name: {'file': files(name + '.bats')}}
endforeach
