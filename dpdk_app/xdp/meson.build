app_sources += files('socket.c')
app_deps += dependency('libxdp', include_type: 'system')
