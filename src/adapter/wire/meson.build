adapter_sources += files(
  'capture.c',
  'control.c',
  'fault.c',
  'input.c',
  'membership.c',
  'output.c',
  'udp.c',
  'wire.c',
)
pcap = dependency('libpcap')
adapter_dependencies += [pcap]
