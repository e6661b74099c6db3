cli_sources = files(
  'client.c',
  'command.c',
  'command_table.c',
  'complete.c',
  'config.c',
  'config_default.c',
  'config_graph.c',
  'config_print.c',
  'edit.c',
  'edit_placement.c',
  'field.c',
  'help.c',
  'log.c',
  'offloads.c',
  'option_table.c',
  'prompt.c',
  'protocol.c',
  'render.c',
  'render_stats.c',
  'script.c',
  'table.c',
  'text.c',
  'offloads.c',
)

cli_deps = [core_dep, jansson, libedit]
cli_lib = static_library('weir_cli', cli_sources, dependencies: cli_deps)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_deps)
