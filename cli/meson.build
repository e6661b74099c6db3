cli_sources = files(
  'client.c',
  'command.c',
  'command_table.c',
  'complete.c',
  'default_pipeline.c',
  'edit.c',
  'edit_placement.c',
  'help.c',
  'log.c',
  'offloads.c',
  'prompt.c',
  'protocol.c',
  'render.c',
  'render_stats.c',
  'script.c',
  'table.c',
  'words.c',
)

cli_deps = [config_dep, jansson, libedit]
cli_lib = static_library('weir_cli', cli_sources, dependencies: cli_deps)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_deps)
