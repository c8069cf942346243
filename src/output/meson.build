sources += files(
  'call_json.c',
  'export_folded.c',
  'export_perfetto.c',
  'export_pprof.c',
  'finding.c',
  'histogram.c',
  'json.c',
  'printer.c',
  'prose.c',
  'report_json.c',
  'report_json_windows.c',
  'report_page.c',
  'report_text.c',
  'report_windows.c',
  'script.c',
  'trace.c',
  'trace_stream.c',
  'trace_summary.c',
  'trace_text.c',
  'value.c',
)

# The scripts are joined in this order.
sources += custom_target(
  input: [
    'page/page.html',
    'page/page.css',
    'page/parts.js',
    'page/flame.js',
    'page/histogram.js',
    'page/timeline.js',
    'page/page.js',
  ],
  output: 'page_files.c',
  command: [embed, '@OUTPUT@', 'page_files', '@INPUT@'],
)
