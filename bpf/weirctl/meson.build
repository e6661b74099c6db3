weirctl_sources = files(
  'doctor.c',
  'doctor_interfaces.c',
  'doctor_machine.c',
  'doctor_nic.c',
  'bypass.c',
  'capture.c',
  'libreqos.c',
  'main.c',
  'outage.c',
  'process_load.c',
  'report.c',
  'run.c',
  'top.c',
  'top_panes.c',
  'udp_backlog.c',
)
sheet_dep = declare_dependency(sources: files('sheet.c'),
  dependencies: cc.find_library('csv', has_headers: 'csv.h'))
weirctl_deps = [maps_dep, stage_types_dep, sheet_dep, dependency('ncursesw', include_type: 'system')]
weirctl_args = ['-DWEIR_WITH_MAPS', '-DWEIR_WITH_TOOLS']

subdir('fleet')

weirctl = executable('weirctl', weirctl_sources, command_table, c_args: weirctl_args,
  dependencies: weirctl_deps, install: true)
