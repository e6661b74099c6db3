app_sources += command_table + files(
  'change.c',
  'cmd_classes.c',
  'cmd_control.c',
  'cmd_lists.c',
  'cmd_ports.c',
  'cmd_shed.c',
  'cmd_show.c',
  'config_text.c',
  'dry_run.c',
  'run.c',
  'script_writes.c',
  'startup.c',
)
