foreach name : ['install', 'metrics']
  bats_tests += {
    'package-' + name: {'file': files(name + '.bats'), 'suite': 'package', 'as_caller': true, 'timeout': 1200},
  }
endforeach
