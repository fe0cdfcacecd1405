# Its objects define the bus seam, so the linker takes none of the real bus from the driver.
scripted_sources = files('bus.c', 'channel.c', 'daemon.c', 'peer.c', 'pf.c')
scripted_link_args = ['-Wl,--wrap=malloc,--wrap=calloc']
scripted_include = include_directories('..')
