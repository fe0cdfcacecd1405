foreach name, sources : {
  'vfio-user-server': files('vfio_user.c'),
}
  fuzz_targets += {
    name: {
      'sources': sources + files('confine.c'),
      'dependencies': [adapter_rig],
      'link_args': ['-Wl,--wrap=getrandom,--wrap=process_vm_readv,--wrap=process_vm_writev'],
    },
  }
endforeach
