fuzz_targets += {
  'vfio-user-client': {
    'sources': [files('vfio_user_client.c'), bus_stand_in],
    'dependencies': [driver],
  },
}
