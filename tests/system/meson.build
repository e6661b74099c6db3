# Programs that the system tests run beside weir.
executable('probe_frames', 'probe_frames.c', dependencies: app_dep)
