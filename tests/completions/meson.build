bats_tests += {'completions': {'file': files('shells.bats')}}
