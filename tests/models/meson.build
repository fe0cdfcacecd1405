bats_tests += {'models': {'file': files('models.bats')}}
