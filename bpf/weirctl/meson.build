weirctl_sources = files(
  'doctor.c',
  'main.c',
  'process_load.c',
  'report.c',
  'run.c',
)
weirctl_deps = [maps_dep]

subdir('fleet')

weirctl = executable('weirctl', weirctl_sources, dependencies: weirctl_deps, install: true)
