# Each NAME.bpf.c becomes NAME.skel.h, which embeds the object as `struct weir_NAME_bpf`.
bpf_programs = [
  'list',
  'maps',
  'xdp',
]

clang = find_program('clang')
bpftool = find_program('bpftool', dirs: '/usr/sbin')
# The kernel's asm/ headers are in the host's multiarch directory.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: true).stdout().strip()

bpf_skeletons = []
foreach name : bpf_programs
  object = custom_target(input: name + '.bpf.c', output: name + '.bpf.o', depfile: name + '.bpf.d',
    command: [clang, '-target', 'bpf', '-mcpu=v3', '-std=gnu11', '-O2', '-g', '-ffreestanding',
      '-Wall', get_option('werror') ? ['-Werror'] : [],
      '-I', meson.project_source_root(), '-idirafter', '/usr/include' / multiarch,
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  bpf_skeletons += custom_target(input: object, output: name + '.skel.h', capture: true,
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'weir_' + name + '_bpf'])
endforeach

maps_sources = files(
  'host_filter.c',
  'list_maps.c',
  'map_commands.c',
  'maps.c',
  'pins.c',
  'saved_state.c',
  'shed_vars.c',
  'show_workers.c',
  'worker_cells.c',
  'xdp_link.c',
  'xdp_lists.c',
  'xdp_program.c',
)

maps_deps = [core_dep, cli_dep, libbpf]
maps_lib = static_library('weir_maps', maps_sources, bpf_skeletons, dependencies: maps_deps)
maps_dep = declare_dependency(link_with: maps_lib, dependencies: maps_deps)

map_commands_dep = declare_dependency(dependencies: [maps_dep, stage_types_dep],
  link_with: static_library('weir_map_commands', command_table, c_args: '-DWEIR_WITH_MAPS',
    dependencies: cli_deps))

install_headers('layout.h', subdir: 'weir')

subdir('weirctl')
