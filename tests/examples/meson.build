bats_tests += {'examples': {'file': files('examples.bats')}}
