sources += files(
  'http.c',
  'memcached.c',
  'mysql.c',
  'parser.c',
  'postgresql.c',
  'protocols.c',
  'redis.c',
  'sql.c',
  'statements.c',
  'tls.c',
)
