sources += files(
  'call_json.c',
  'export/folded.c',
  'export/perfetto.c',
  'export/pprof.c',
  'histogram.c',
  'json.c',
  'printer.c',
  'report/finding.c',
  'report/json.c',
  'report/json_windows.c',
  'report/page.c',
  'report/prose.c',
  'report/text.c',
  'report/truncation.c',
  'report/windows.c',
  'rows.c',
  'script.c',
  'trace/stream.c',
  'trace/summary.c',
  'trace/text.c',
  'trace/trace.c',
  'value.c',
)

# The scripts are joined in this order.
sources += custom_target(
  input: [
    'report/page/page.html',
    'report/page/page.css',
    'report/page/parts.js',
    'report/page/flame.js',
    'report/page/histogram.js',
    'report/page/timeline.js',
    'report/page/page.js',
  ],
  output: 'page_files.c',
  command: [embed, '@OUTPUT@', 'page_files', '@INPUT@'],
)
