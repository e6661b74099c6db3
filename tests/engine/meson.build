# The engine and its stages, between simulated ports. Name of test_NAME.c: whether it polls.
engine_tests = {
  'back_pressure': false,
  'backlogs': true,
  'changes': false,
  'faults': false,
  'lcores': true,
  'links': false,
  'random_graphs': true,
  'replies': false,
}

rig = static_library('rig', 'rig.c', dependencies: [app_dep, cmocka])
foreach name, polls : engine_tests
  test(name, executable('test_' + name, 'test_' + name + '.c', link_with: rig,
      dependencies: [app_dep, cmocka]),
    suite: polls ? ['engine', 'serial'] : 'engine', timeout: 600, is_parallel: not polls)
endforeach
