foreach folder : ['scripted', 'task', 'bus', 'gdma', 'device', 'rdma', 'explain']
  subdir(folder)
endforeach
