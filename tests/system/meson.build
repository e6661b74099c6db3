# Programs that the system tests run beside weir.
executable('probe_frames', 'probe_frames.c', dependencies: app_dep)
executable('probe_xdp', 'probe_xdp.c', dependencies: [map_commands_dep, libpcap])
shared_module('faults', 'faults.c', name_prefix: '', override_options: ['b_sanitize=none'])
shared_module('nic_shim', 'nic_shim.c', name_prefix: '', override_options: ['b_sanitize=none'])
shared_module('slow_server', 'slow_server.c', name_prefix: '', include_directories: top_inc,
  override_options: ['b_sanitize=none'])
shared_module('fake_nics', 'fake_nics.c', name_prefix: '', override_options: ['b_sanitize=none'])
shared_module('mock_nic', files('mock_nic/control.c', 'mock_nic/ethdev.c', 'mock_nic/wire.c'),
  name_prefix: '', override_options: ['b_sanitize=none'], include_directories: top_inc,
  dependencies: [libdpdk, libpcap, threads])
