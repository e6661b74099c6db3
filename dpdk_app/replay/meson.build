css = import('fs').read('report.css')
configure_file(
  input: 'report_css.h.in',
  output: 'report_css.h',
  configuration: {'css': css.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')},
)

app_sources += files(
  'capture_clock.c',
  'chart.c',
  'file_wire.c',
  'html.c',
  'input.c',
  'paths.c',
  'pcapng_advice.c',
  'pcapng_filter.c',
  'phrase.c',
  'progress.c',
  'replay.c',
  'report.c',
  'report_classes.c',
  'report_floods.c',
  'report_flows.c',
  'sink.c',
  'source.c',
  'timeline.c',
)
