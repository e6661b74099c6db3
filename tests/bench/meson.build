# Benchmarks; scripts/bench runs them.
benchmark('placement', executable('bench_placement', 'bench_placement.c', dependencies: core_dep))
benchmark('frames', executable('bench_frames', 'bench_frames.c', dependencies: app_dep))
benchmark('reliever', executable('bench_reliever', 'bench_reliever.c', dependencies: core_dep), timeout: 120)
executable('bench_changes', 'bench_changes.c', dependencies: app_dep)
executable('queue_peer', 'queue_peer.c', dependencies: app_dep)
executable('play_capture', 'play_capture.c', include_directories: top_inc, dependencies: libpcap)
executable('echo_timer', 'echo_timer.c', dependencies: app_dep)
executable('bench_prefixes', 'bench_prefixes.c', dependencies: app_dep)
