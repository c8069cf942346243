sources += files(
  'judge.c',
  'retainer.c',
  'selection.c',
)
