sources += files(
  'classic.c',
  'expression.c',
  'glob.c',
  'operand.c',
  'operator.c',
  'token.c',
)
