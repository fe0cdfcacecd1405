executable('stranger', 'peer.c', 'stranger.c', dependencies: [adapter, test_main, verbs_fixture])

foreach name : ['capture',  'faults', 'hosts', 'router', 'sockets', 'stranger', 'troubles']
  bats_tests += {'wire-' + name: {'file': files(name + '.bats')}}
endforeach

bats_tests += {'wire-congestion': {'file': files('congestion.bats'), 'as_caller': true}}
