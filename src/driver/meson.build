# Each folder adds to these two lists.
driver_sources = []
rdmacm_headers = dependency('librdmacm').partial_dependency(compile_args: true)
driver_dependencies = [base, formats, jansson, rdmacm_headers, dependency('libsystemd')]

foreach folder : ['task', 'bus', 'gdma', 'net', 'device', 'rdma', 'verbs', 'explain', 'run', 'cm', 'sysfs', 'service', 'config', 'admin', 'daemon']
  subdir(folder)
endforeach

driver_library = static_library('driver', driver_sources, dependencies: driver_dependencies)
driver = declare_dependency(
  link_with: driver_library,
  include_directories: include_directories('.'),
  dependencies: driver_dependencies,
)

rnicd = executable('rnicd', 'main.c', dependencies: driver, install: true)
