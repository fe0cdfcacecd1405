foreach folder : ['scripted', 'task', 'bus', 'gdma', 'device', 'rdma', 'explain', 'service']
  subdir(folder)
endforeach
