sources += files(
  'buffer.c',
  'cache.c',
  'error.c',
  'file.c',
  'intern.c',
  'log.c',
  'memory.c',
  'output.c',
  'table.c',
  'text.c',
  'thread.c',
  'units.c',
)
