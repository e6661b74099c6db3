core_sources = files(
  'ecn.c',
  'auto_shed.c',
  'balancer.c',
  'colouring.c',
  'error.c',
  'key.c',
  'key_format.c',
  'key_spec.c',
  'packet.c',
  'protect.c',
  'shedder.c',
  'flights.c',
  'histogram.c',
  'units.c',
  'placement.c',
  'placement_rules.c',
  'worker_metrics.c',
  'key_index.c',
  'pacer.c',
  'sketch.c',
  'sticky.c',
  'valve.c',
)

core_lib = static_library('weir_core', core_sources, include_directories: top_inc, dependencies: libm)
core_dep = declare_dependency(link_with: core_lib, include_directories: top_inc, dependencies: libm)
