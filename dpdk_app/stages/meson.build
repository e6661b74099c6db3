stage_sources = files(
  'balance.c',
  'branch.c',
  'police.c',
  'relieve.c',
  'rx.c',
  'shed.c',
  'tx.c',
  'types.c',
  'valve.c',
)

# Without WEIR_PACKET_PATH the files only describe their types, and need no DPDK.
stage_types_lib = static_library('weir_stage_types', stage_sources, dependencies: config_dep)
stage_types_dep = declare_dependency(link_with: stage_types_lib, dependencies: config_dep)
