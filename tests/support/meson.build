check = dependency('check')
system_verbs = dependency('libibverbs')
test_includes = include_directories('..')

# For programs with a main of their own.
test_random = declare_dependency(
  link_with: static_library('test-random', 'random.c', include_directories: test_includes),
  include_directories: test_includes,
)

test_main = declare_dependency(
  link_with: static_library('test-main', 'main.c', dependencies: [check, test_random]),
  dependencies: [check, test_random],
)

as_user = find_program('as-user')
on_device = files('on-device')

bats_tests += {'support-helpers': {'file': files('helpers.bats')}}
