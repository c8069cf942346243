/*
 * Redis: the name of the first command. Only listed names are shown, since an unknown one may be a
 * password typed in the wrong place, or the secret name of a renamed command.
 */
#include "protocols/parser.h"

#include <ctype.h>

static const char commands[] =
	"ACL APPEND ASKING AUTH BGREWRITEAOF BGSAVE BITCOUNT BITFIELD BITFIELD_RO BITOP BITPOS "
	"BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN CLIENT CLUSTER COMMAND "
	"CONFIG COPY DBSIZE DEBUG DECR DECRBY DEL DISCARD DUMP ECHO EVAL EVALSHA EVALSHA_RO "
	"EVAL_RO EXEC EXISTS EXPIRE EXPIREAT EXPIRETIME FAILOVER FCALL FCALL_RO FLUSHALL FLUSHDB "
	"FUNCTION GEOADD GEODIST GEOHASH GEOPOS GEORADIUS GEORADIUSBYMEMBER GEORADIUSBYMEMBER_RO "
	"GEORADIUS_RO GEOSEARCH GEOSEARCHSTORE GET GETBIT GETDEL GETEX GETRANGE GETSET HDEL HELLO "
	"HEXISTS HEXPIRE HEXPIREAT HEXPIRETIME HGET HGETALL HGETDEL HGETEX HINCRBY HINCRBYFLOAT "
	"HKEYS HLEN HMGET HMSET HPERSIST HPEXPIRE HPEXPIREAT HPEXPIRETIME HPTTL HRANDFIELD HSCAN "
	"HSET HSETEX HSETNX HSTRLEN HTTL HVALS INCR INCRBY INCRBYFLOAT INFO KEYS LASTSAVE LATENCY "
	"LCS LINDEX LINSERT LLEN LMOVE LMPOP LOLWUT LPOP LPOS LPUSH LPUSHX LRANGE LREM LSET LTRIM "
	"MEMORY MGET MIGRATE MODULE MONITOR MOVE MSET MSETNX MULTI OBJECT PERSIST PEXPIRE "
	"PEXPIREAT PEXPIRETIME PFADD PFCOUNT PFDEBUG PFMERGE PFSELFTEST PING PSETEX PSUBSCRIBE "
	"PSYNC PTTL PUBLISH PUBSUB PUNSUBSCRIBE QUIT RANDOMKEY READONLY READWRITE RENAME RENAMENX "
	"REPLCONF REPLICAOF RESET RESTORE RESTORE-ASKING ROLE RPOP RPOPLPUSH RPUSH RPUSHX SADD "
	"SAVE SCAN SCARD SCRIPT SDIFF SDIFFSTORE SELECT SENTINEL SET SETBIT SETEX SETNX SETRANGE "
	"SHUTDOWN SINTER SINTERCARD SINTERSTORE SISMEMBER SLAVEOF SLOWLOG SMEMBERS SMISMEMBER "
	"SMOVE SORT SORT_RO SPOP SPUBLISH SRANDMEMBER SREM SSCAN SSUBSCRIBE STRLEN SUBSCRIBE "
	"SUBSTR SUNION SUNIONSTORE SUNSUBSCRIBE SWAPDB SYNC TIME TOUCH TTL TYPE UNLINK "
	"UNSUBSCRIBE UNWATCH VADD VREM VSIM WAIT WAITAOF WATCH XACK XADD XAUTOCLAIM XCLAIM XDEL "
	"XGROUP XINFO XLEN XPENDING XRANGE XREAD XREADGROUP XREVRANGE XSETID XTRIM ZADD ZCARD "
	"ZCOUNT ZDIFF ZDIFFSTORE ZINCRBY ZINTER ZINTERCARD ZINTERSTORE ZLEXCOUNT ZMPOP ZMSCORE "
	"ZPOPMAX ZPOPMIN ZRANDMEMBER ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANGESTORE ZRANK ZREM "
	"ZREMRANGEBYLEX ZREMRANGEBYRANK ZREMRANGEBYSCORE ZREVRANGE ZREVRANGEBYLEX "
	"ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE ZUNION ZUNIONSTORE";

/* Their commands are named MODULE.COMMAND. */
static const char modules[] = "BF CF CMS FT GRAPH JSON TDIGEST TOPK TS";

static bool is_command(struct bytes name)
{
	struct cursor rest = cursor_over_bytes(name);

	if (!word_is_in(scan_until(&rest, "."), modules) || !scan_text(&rest, "."))
		return word_is_in(name, commands);
	while (rest.left)
		if (!isalpha(cursor_read(&rest, u8)))
			return false;
	return true;
}

/* Takes MARK, a number and CRLF. */
static bool scan_count(struct cursor *request, const char *mark)
{
	return scan_text(request, mark) && word_is_number(scan_until(request, "\r")) &&
	       scan_text(request, "\r\n");
}

/*
 * An inline command is a line of words, like much else. So every line must be a command, and the
 * reply must be Redis's. Without a reply, what memcached would take is left to it.
 */
static bool is_inline(const struct exchange *exchange)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	struct cursor line;

	if (exchange->reply.size ? !byte_is_in(exchange->reply.data[0], "+-:$*_#,(!=%~>|")
				 : memcached_is_text(exchange))
		return false;
	if (!scan_line(&request, &line) && !exchange->reply.size)
		return false;
	do {
		if (!is_command(scan_word(&line)))
			return false;
	} while (scan_line(&request, &line));
	return !line.left || exchange->is_cut;
}

static bool redis_label(const struct exchange *exchange, struct statements *statements,
			struct label_draft *draft)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	struct bytes name;

	if (request.at[0] == '*') {
		if (!scan_count(&request, "*") || !scan_count(&request, "$"))
			return false;
		name = scan_until(&request, "\r");
		if (!request.left || !is_command(name))
			return true;
	} else {
		if (!is_inline(exchange))
			return false;
		name = scan_until(&request, " \r\n");
	}
	for (size_t i = 0; i < name.size; i++)
		buffer_add_char(&draft->text, toupper(name.data[i]));
	return true;
}

const struct protocol_parser redis_parser = {"redis", redis_label};
