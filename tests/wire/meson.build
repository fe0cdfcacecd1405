executable('stranger', 'peer.c', 'stranger.c', dependencies: [adapter, test_main, verbs_fixture])

foreach name : ['capture', 'faults', 'hosts', 'router', 'stranger']
  bats_tests += {'wire-' + name: {'file': files(name + '.bats')}}
endforeach
