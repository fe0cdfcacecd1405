loader_sources = files('device_list.c', 'exports.c', 'paths.c', 'refused.c', 'signals.c')

nodes = []
foreach minor : range(1, 19)
  nodes += 'IBVERBS_1.@0@ {};'.format(minor)
endforeach
foreach release : range(34, 128)
  nodes += 'IBVERBS_PRIVATE_@0@ {};'.format(release)
endforeach
exports_map = configure_file(
  input: 'exports.map.in',
  output: 'exports.map',
  configuration: {'NODES': '\n'.join(nodes)},
)

# We have taken the system library's name, so we need it under another, which is a link to it.
# This empty library is there only to put that name in ours.
system_name = 'libibverbs-system.so.1'
system_path = ibverbs.get_variable('libdir') / 'libibverbs.so.1'
system_stand_in = custom_target(
  output: 'stand-in.so',
  command: [cc.cmd_array(), '-shared', '-Wl,-soname,' + system_name, '-xc', '/dev/null', '-o', '@OUTPUT@'],
)

loader_link_depends = [exports_map, system_stand_in]
loader_link_args = [
  '-Wl,--version-script=' + meson.current_build_dir() / 'exports.map',
  '-Wl,--push-state,--no-as-needed,' + system_stand_in.full_path() + ',--pop-state',
  '-Wl,--enable-new-dtags,-rpath,$ORIGIN',
  '-Wl,-z,nodelete', # contexts have threads, and fork has handlers
  '-Wl,--exclude-libs,ALL',
]

loader_libraries = {
  'ibverbs': {
    'sources': loader_sources,
    'soversion': '1',
    'c_args': '-fno-lto', # it would part the .symver directives from their functions
    'link_args': loader_link_args,
    'link_depends': loader_link_depends,
  },
}
