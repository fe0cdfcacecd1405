bats_tests += {'docs': {'file': files('manuals.bats')}}
