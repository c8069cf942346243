sources += files(
  '../capture/python.c',
  'python/attribute.c',
  'python/decode.c',
  'python/python.c',
  'python/versions.c',
  'python/walker.c',
)
