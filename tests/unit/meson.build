# One copy of weir's code for all the test programs, which then link in no time.
shared_core = shared_library('weir-core', link_whole: core, dependencies: libraries)

foreach name : [
  'test_advice',
  'test_base',
  'test_classic',
  'test_event_loop',
  'test_expression',
  'test_fields',
  'test_line',
  'test_merge',
  'test_options',
  'test_perfdata',
  'test_protocols',
  'test_report',
  'test_request_causes',
  'test_retention',
  'test_scriptlet_object',
  'test_spelling',
  'test_stock_perf',
  'test_suspects',
  'test_symbols',
  'test_syscalls',
  'test_unwinder',
  'test_v8_code',
  'test_window',
]
  test(
    name,
    executable(
      name, name + '.c',
      include_directories: source_root,
      link_with: shared_core,
      dependencies: [libraries, dependency('cmocka')],
    ),
    workdir: meson.project_source_root(),
    timeout: 120,
  )
endforeach
