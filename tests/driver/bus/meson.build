bus_stand_in = files('stand_in.c')

unit_tests += {
  'driver-bus': {
    'sources': [files('addresses.c', 'vfio_user.c'), bus_stand_in],
    'dependencies': [driver],
  },
}
