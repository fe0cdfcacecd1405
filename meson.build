project(
  'rnic',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'werror=true'],
)

cc = meson.get_compiler('c')
assert(host_machine.endian() == 'little', 'MANA formats are read in place: little-endian hosts only')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRNIC_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wvla',
  language: 'c',
)

jansson = dependency('jansson')
threads = dependency('threads')

# Each program sees include/, the libraries that it links and its own folder, and so cannot include another's headers.
formats = declare_dependency(include_directories: include_directories('include'))

parts = ['src/base', 'src/engine', 'src/adapter', 'src/driver', 'src/provider', 'src/check', 'src/cli', 'completions', 'docs/man', 'dist']
if get_option('tests')
  parts += ['examples', 'bench', 'tests']
endif
foreach part : parts
  subdir(part)
endforeach
