adapter_sources += files(
  'capture.c',
  'connection.c',
  'control.c',
  'fault.c',
  'headers.c',
  'input.c',
  'operations.c',
  'output.c',
  'udp.c',
  'udp_receive.c',
  'udp_send.c',
  'wire.c',
)
pcap = dependency('libpcap')
adapter_dependencies += pcap
