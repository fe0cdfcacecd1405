driver_sources += files(
  'address.c',
  'gid_table.c',
  'net.c',
  'port.c',
  'port_addresses.c',
  'resolve.c',
  'route.c',
)
driver_dependencies += dependency('libnl-route-3.0', include_type: 'system')
