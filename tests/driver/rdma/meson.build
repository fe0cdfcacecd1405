unit_tests += {
  'driver-rdma': {
    'sources': scripted_sources + files('failures.c', 'objects.c', 'qp.c', 'slabs.c', 'users.c'),
    'dependencies': [driver],
    'include_directories': scripted_include,
    'link_args': scripted_link_args,
  },
}
