sources += files(
  'classic.c',
  'expression.c',
  'fields.c',
  'glob.c',
  'operand.c',
  'operator.c',
  'token.c',
)
