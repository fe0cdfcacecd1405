loader_sources = files(
  '../netlink/answer.c',
  '../netlink/devices.c',
  '../netlink/message.c',
  '../netlink/query.c',
  '../netlink/resources.c',
  '../netlink/socket.c',
  'device_list.c',
  'dlopen.c',
  'exec.c',
  'exports.c',
  'mana.c',
  'paths.c',
  'refused.c',
  'seam.c',
  'signals.c',
  'sockets.c',
  'system.c',
  'view.c',
)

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
versions = '-Wl,--version-script=' + meson.current_build_dir() / 'exports.map'

# Our libibverbs.so.1 has taken the system library's name, so it needs that under another: a link.
system_name = 'libibverbs-system.so.1'
system_path = ibverbs.get_variable('libdir') / 'libibverbs.so.1'

# Empty libraries, which are there only to put their names in ours.
stand_ins = []
needs = {}
foreach name : [system_name, 'libibverbs.so.1', 'librnic.so']
  stand_ins += custom_target(
    output: name + '.name',
    command: [cc.cmd_array(), '-shared', '-Wl,-soname,' + name, '-xc', '/dev/null', '-o', '@OUTPUT@'],
  )
  needs += {name: '-Wl,--push-state,--no-as-needed,' + stand_ins[-1].full_path() + ',--pop-state'}
endforeach
no_code = custom_target(output: 'no_code.c', command: ['touch', '@OUTPUT@'])

loader_libraries = {
  # All of the code. It needs no libibverbs, so a program that preloads it still gets its own.
  'rnic': {
    'sources': loader_sources,
    'c_args': '-fno-lto', # it would part the .symver directives from their functions
    'link_args': [
      versions,
      '-Wl,-z,nodelete', # contexts have threads, and fork has handlers
      '-Wl,--exclude-libs,ALL',
    ],
    'link_depends': exports_map,
  },
  # For a program that is linked with this folder. A filter's library is searched before it.
  'ibverbs': {
    'sources': no_code,
    'soversion': '1',
    'link_args': [versions, '-Wl,--filter=librnic.so', needs[system_name], '-Wl,--enable-new-dtags,-rpath,$ORIGIN'],
    'link_depends': [exports_map, stand_ins],
  },
  # What dlopen.c gives a program in place of a handle of libibverbs.
  'rnic-handle': {
    'sources': no_code,
    'link_args': [needs['librnic.so'], needs['libibverbs.so.1']],
    'link_depends': stand_ins,
  },
}
