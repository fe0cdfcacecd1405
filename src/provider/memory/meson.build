provider_sources += files('../verbs/on_demand.c', 'unmap_events.c', 'watch.c')

# These run inside the C library's calls, also where a sanitizer's own state is not to be touched.
memory_hooks = static_library(
  'memory-hooks',
  files('calls.c', 'leases.c', 'libc_hooks.c', 'mappings.c', 'range_tree.c', 'sanitizer_hooks.c'),
  c_args: ['-fno-sanitize=all', '-fno-lto'], # the hook's assembly names a function
  dependencies: engine,
  include_directories: '..',
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
provider_dependencies += declare_dependency(link_with: memory_hooks)
