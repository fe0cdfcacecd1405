foreach folder : ['scripted', 'task', 'bus', 'gdma', 'net', 'device', 'rdma', 'verbs', 'explain', 'cm', 'service', 'config', 'admin', 'daemon']
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach
