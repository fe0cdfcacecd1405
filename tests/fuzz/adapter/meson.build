foreach name, sources : {
  'pf-requests': files('pf_requests.c', 'scene.c', 'traffic.c'),
  'work-queues': files('work_queues.c', 'scene.c', 'traffic.c'),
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
