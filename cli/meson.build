cli_sources = files(
  'alarms.c',
  'client.c',
  'command.c',
  'complete.c',
  'default_pipeline.c',
  'edit.c',
  'edit_placement.c',
  'figures.c',
  'files.c',
  'help.c',
  'list_file.c',
  'lockout.c',
  'log.c',
  'offloads.c',
  'output.c',
  'prompt.c',
  'protocol.c',
  'render.c',
  'render_classes.c',
  'render_floods.c',
  'render_stats.c',
  'save.c',
  'script.c',
  'stage_figures.c',
  'table.c',
  'words.c',
)

cli_deps = [config_dep, jansson, libedit, libnl, threads]
cli_lib = static_library('weir_cli', cli_sources, dependencies: cli_deps)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_deps)

# A program that parses commands also links one build of their table, which names only the handlers
# that the program has. This one can edit a configuration. The others are map_commands_dep, the one
# in weirctl, and the one in app_dep.
command_table = files('command_table.c')
commands_dep = declare_dependency(dependencies: [cli_dep, stage_types_dep],
  link_with: static_library('weir_commands', command_table, dependencies: cli_deps))
