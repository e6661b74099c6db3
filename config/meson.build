config_sources = files(
  'balancer_options.c',
  'classes.c',
  'config.c',
  'field.c',
  'parser_options.c',
  'print.c',
  'shape.c',
  'stage_type.c',
  'text.c',
)

# A program that uses this also links the table of stage types: stage_types_dep, or app_dep.
config_lib = static_library('weir_config', config_sources, dependencies: core_dep)
config_dep = declare_dependency(link_with: config_lib, dependencies: core_dep)
