weirctl_sources = files(
  'doctor.c',
  'bypass.c',
  'main.c',
  'process_load.c',
  'report.c',
  'run.c',
  'top.c',
  'top_panes.c',
)
weirctl_deps = [maps_dep, stage_types_dep, dependency('ncursesw', include_type: 'system')]

subdir('fleet')

weirctl = executable('weirctl', weirctl_sources, dependencies: weirctl_deps, install: true)
