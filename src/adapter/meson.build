# Each folder adds to these two lists.
adapter_sources = []
adapter_dependencies = [base, formats, jansson]

foreach folder : ['loop', 'memory', 'queue', 'pci', 'firmware', 'ethernet', 'rdma', 'transport', 'wire']
  subdir(folder)
endforeach

adapter_library = static_library('adapter', adapter_sources, dependencies: adapter_dependencies)
adapter = declare_dependency(
  link_with: adapter_library,
  include_directories: include_directories('.'),
  dependencies: adapter_dependencies,
)

rnic_adapter = executable('rnic-adapter', 'main.c', 'control.c', dependencies: adapter, install: true)
