# Name of test_NAME.c: what it links against.
unit_tests = {
  'maps': [map_commands_dep, threads],
  'fleet_values': [fleet_values_dep, commands_dep],
  'command': commands_dep,
  'config': commands_dep,
  'field': config_dep,
  'render': commands_dep,
  'script': commands_dep,
  'units': core_dep,
  'flights': core_dep,
  'hash_table': core_dep,
  'histogram': core_dep,
  'pacer': core_dep,
  'sketch': core_dep,
  'speed': app_dep,
  'sticky': [core_dep, threads],
  'key': core_dep,
  'match': app_dep,
  'packet': core_dep,
  'protect': core_dep,
  'shedder': core_dep,
  'rss': app_dep,
  'placement': core_dep,
  'auto_shed': core_dep,
  'balancer': core_dep,
  'reliever': core_dep,
  'reliever_bursts': core_dep,
  'reliever_model': core_dep,
  'policer': core_dep,
  'prefixes': core_dep,
  'shaper': core_dep,
  'shaper_shares': core_dep,
  'share': core_dep,
  'triage': core_dep,
  'patterns': app_dep,
}

# These read their reference files from tests/vectors when they run.
vector_tests = {
  'shed_hash': core_dep,
  'valve': core_dep,
  'worker_metrics': core_dep,
}

foreach suite, tests : {'unit': unit_tests, 'vectors': vector_tests}
  foreach name, deps : tests
    test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [cmocka, deps]),
      suite: suite, timeout: 120,
      env: {'WEIR_VECTORS': meson.project_source_root() / 'tests/vectors'})
  endforeach
endforeach
