foreach name : ['config', 'reload', 'socket', 'supervisor']
  bats_tests += {'service-' + name: {'file': files(name + '.bats')}}
endforeach
