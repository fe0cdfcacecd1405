provider_dir = get_option('libdir') / 'rnic'

# "base/..." resolves through this link, so that no program needs src/ on its include path.
run_command('ln', '-sfn', meson.current_source_dir(), meson.current_build_dir() / 'base', check: true)
base_include = '-I' + meson.current_build_dir()

base_library = static_library(
  'base',
  files(
    'agenda.c',
    'arena.c',
    'confinement.c',
    'descriptors.c',
    'eventfd.c',
    'guard.c',
    'held.c',
    'json.c',
    'layout.c',
    'lines.c',
    'linger.c',
    'lock.c',
    'log.c',
    'map.c',
    'quantity.c',
    'reach.c',
    'runtime.c',
    'sealed_file.c',
    'text.c',
    'thread_state.c',
    'tree.c',
    'vfio/pci.c',
    'vfio/space.c',
  ),
  c_args: [
    base_include,
    '-DRNIC_BINDIR="@0@"'.format(get_option('bindir')),
    '-DRNIC_PROVIDERDIR="@0@"'.format(provider_dir),
  ],
  dependencies: jansson.partial_dependency(compile_args: true),
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

base = declare_dependency(link_with: base_library, compile_args: base_include, dependencies: jansson)
