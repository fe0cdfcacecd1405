# Each folder adds to these two lists.
adapter_sources = []
adapter_dependencies = [engine, jansson]

foreach folder : ['loop', 'memory', 'queue', 'command', 'wire', 'fabric', 'rdma', 'ethernet', 'firmware', 'pci']
  subdir(folder)
endforeach

adapter_library = static_library('adapter', adapter_sources, dependencies: adapter_dependencies)
adapter = declare_dependency(
  link_with: adapter_library,
  link_args: get_option('b_lto') ? [] : ['-fno-lto'], # the engine's inlining would slow every test's link
  include_directories: include_directories('.'),
  dependencies: adapter_dependencies,
)

rnic_adapter = executable('rnic-adapter', 'main.c', 'control.c', dependencies: adapter, install: true)
