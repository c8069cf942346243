sources += files(
  'judge.c',
  'line.c',
  'retainer.c',
  'selection.c',
  'thinning.c',
)
