# Benchmarks; scripts/bench runs them.
benchmark('placement', executable('bench_placement', 'bench_placement.c', dependencies: core_dep))
