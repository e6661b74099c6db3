cli_sources = files(
  'log.c',
  'offloads.c',
)

cli_deps = [core_dep, jansson, libedit]
cli_lib = static_library('weir_cli', cli_sources, dependencies: cli_deps)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_deps)
