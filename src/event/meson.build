sources += files(
  'event.c',
  'field_text.c',
  'format.c',
  'format_btf.c',
  'format_text.c',
  'histogram.c',
  'phrase.c',
  'print_fmt.c',
  'recording.c',
  'term.c',
  'typed_frame.c',
  'window.c',
)
