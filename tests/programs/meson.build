bytecheck = executable(
  'bytecheck',
  files(
    'bytecheck/contents.c',
    'bytecheck/endpoint.c',
    'bytecheck/main.c',
    'bytecheck/memory.c',
    'bytecheck/options.c',
    'bytecheck/peer.c',
    'bytecheck/plan.c',
    'bytecheck/round.c',
    'bytecheck/sweep.c',
  ),
  dependencies: [system_verbs, test_random],
)

executable('verbs-script', 'verbs_script.c', dependencies: [base, system_verbs])

foreach name : ['bytes', 'device', 'perftest', 'pingpong', 'release']
  bats_tests += {'programs-' + name: {'file': files(name + '.bats'), 'timeout': 900}}
endforeach
