sources += files(
  'area.c',
  'histogram.c',
  'runtime.c',
  'windows.c',
)
