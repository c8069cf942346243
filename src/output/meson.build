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
