# Each subfolder adds to these two lists.
app_sources = stage_sources
app_deps = [core_dep, cli_dep, maps_dep, libarchive, libdpdk, libnl, libpcap, libevent,
  libsystemd, threads]

subdir('commands')
subdir('control')
subdir('engine')
subdir('lists')
subdir('match')
subdir('options')
subdir('ports')
subdir('replay')
subdir('workers')
subdir('run')
subdir('views')
subdir('xdp')

app_args = ['-DALLOW_EXPERIMENTAL_API', '-DWEIR_PACKET_PATH']
app_lib = static_library('weir_app', app_sources, c_args: app_args, dependencies: app_deps)
app_dep = declare_dependency(link_with: app_lib, compile_args: app_args, dependencies: app_deps)

weir = executable('weir', 'main.c', dependencies: app_dep, install: true)
