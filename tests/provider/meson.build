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
      'poll_extended.c',
      'poll_native.c',
      'post_extended.c',
      'post_native.c',
    ),
    'dependencies': [provider_rig],
  },
}

if fs.exists('cm/meson.build')
  subdir('cm')
endif
