sources += files(
  'decode.c',
  'drain.c',
  'feed.c',
  'merge.c',
  'sideband.c',
)
