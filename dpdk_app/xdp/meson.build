app_sources += files('socket.c', 'xdp_driver.c')
app_deps += dependency('libxdp', include_type: 'system')
