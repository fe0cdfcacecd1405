verbs_tests += {}
