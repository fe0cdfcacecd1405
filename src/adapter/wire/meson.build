adapter_sources += files(
  'capture.c',
  'codec.c',
  'control.c',
  'fault.c',
  'headers.c',
  'input.c',
  'icrc.c',
  'output.c',
  'udp.c',
  'udp_receive.c',
  'udp_send.c',
  'wire.c',
)
pcap = dependency('libpcap')
isal = dependency('libisal')
adapter_dependencies += [pcap, isal]
