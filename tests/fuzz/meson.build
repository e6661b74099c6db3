# Name of fuzz_NAME.c: what it links against.
fuzz_targets = {
  'maps': [map_commands_dep, fleet_values_dep],
  'follow': core_dep,
  'import': [commands_dep, sheet_dep, libbpf,
    declare_dependency(sources: meson.project_source_root() / 'bpf/weirctl/libreqos.c')],
  'key': core_dep,
  'language': commands_dep,
  'protocol': commands_dep,
  'packet': core_dep,
  'tables': [commands_dep, sheet_dep],
  'usual': core_dep,
}

foreach name, deps : fuzz_targets
  executable('fuzz_' + name, 'fuzz_' + name + '.c', dependencies: deps, link_args: '-fsanitize=fuzzer')
endforeach
