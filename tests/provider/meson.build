provider_rig = declare_dependency(
  link_with: static_library(
    'provider-rig',
    files('rig.c', 'stand_in.c'),
    include_directories: test_includes,
    dependencies: provider,
  ),
  include_directories: test_includes,
  dependencies: provider,
)

unit_tests += {
  'provider-unit': {
    'sources': files(
      'control.c',
      'events.c',
      'no_memory.c',
      'opening.c',
      'poll_extended.c',
      'poll_native.c',
      'post_extended.c',
      'post_native.c',
    ),
    'dependencies': [provider_rig],
  },
}

verbs_headers = ibverbs.partial_dependency(compile_args: true)
executable('list-devices', 'list_devices.c', dependencies: verbs_headers)
shared_module(
  'other-verbs',
  'other_verbs.c',
  dependencies: verbs_headers,
  link_args: ['-Wl,-soname,IBVERBS_1.1', '-Wl,--default-symver'], # the version is the soname
)
executable('fast-path', 'fast_path.c', 'step_count.c', dependencies: ibverbs)

bats_tests += {
  'provider-loader': {'file': files('loader.bats')},
  'provider-releases': {'file': files('releases.bats'), 'suite': 'applications'},
}

# The budgets mean nothing in a build that is instrumented, not optimised, or not gcc's.
if (
  host_machine.cpu_family() == 'x86_64'
  and cc.get_id() == 'gcc'
  and get_option('optimization') in ['2', '3']
  and get_option('b_sanitize') == 'none'
  and not get_option('b_coverage')
)
  bats_tests += {'provider-fast-path': {'file': files('fast_path.bats')}}
endif
