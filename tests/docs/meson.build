bats_tests += {'docs': {'file': files('manuals.bats')}}
bats_tests += {'docs-ci': {'file': files('ci.bats'), 'suite': 'applications'}}
