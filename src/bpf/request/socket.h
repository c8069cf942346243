/*
 * What the kernel knows of a socket. As in bpf/kernel.h, only the members' names and kinds count.
 */
#pragma once

#include "abi/request.h"
#include "bpf/stubs.h"

#include <linux/in.h>

#include <bpf/bpf_endian.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

struct refcount_struct {
	atomic_t refs;
};

struct in6_addr {
	u8 bytes[16];
};

struct sock_common {
	u32 skc_daddr;
	u32 skc_rcv_saddr;
	u16 skc_dport;
	u16 skc_num;
	u16 skc_family;
	u8 skc_state;
	struct in6_addr skc_v6_daddr;
};

struct sk_buff_head {
	u32 qlen;
};

struct sk_buff {
	u8 *data;
};

struct socket {
	struct sock *sk;
};

struct sock {
	struct sock_common __sk_common;
	struct sk_buff_head sk_receive_queue;
	struct socket *sk_socket;
	struct refcount_struct sk_wmem_alloc;
	int sk_wmem_queued;
	int sk_sndbuf;
	u32 sk_max_ack_backlog;
	u16 sk_protocol;
	u16 sk_type;
	u8 sk_shutdown;
};

struct inet_connection_sock {
	struct {
		u8 pingpong;
	} icsk_ack;
};

struct minmax_sample {
	u32 v;
};

struct minmax {
	struct minmax_sample s[3];
};

struct tcp_sock {
	struct inet_connection_sock inet_conn;
	struct minmax rtt_min;
	u64 tcp_wstamp_ns;
	u64 tcp_clock_cache; /* when TCP last sent or got a segment, by the recording's clock */
	u32 copied_seq;
	u32 rcv_nxt;
	u32 write_seq;
	u32 snd_una;
	u32 snd_nxt;
	u32 snd_wnd;
	u32 mss_cache;
};

struct sockaddr_un {
	char sun_path[SOCKET_PATH_MAX];
};

struct unix_address {
	struct refcount_struct refcnt;
	int len;
	struct sockaddr_un name[];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

#pragma clang attribute pop

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000
#define SHUTDOWN_SEND 2
#define SHUTDOWN_BOTH 3

static inline bool is_unix(const struct sock *sk)
{
	return sk->__sk_common.skc_family == AF_UNIX;
}

static inline bool is_stream(const struct sock *sk)
{
	return sk->sk_type == SOCK_STREAM && (sk->sk_protocol == IPPROTO_TCP || is_unix(sk));
}

static inline struct sock *unix_peer(struct sock *sk)
{
	return BPF_CORE_READ((struct unix_sock *)sk, peer);
}

/* As a number, with which the verifier allows arithmetic. */
static inline u64 address_of(const struct sock *sk)
{
	u64 address;

	bpf_probe_read_kernel(&address, sizeof(address), &sk);
	return address;
}

static inline struct unix_address *unix_address(struct sock *sk)
{
	return BPF_CORE_READ((struct unix_sock *)sk, addr);
}

/*
 * An accepted socket has no file at first. Later it still shows its listener: a TCP socket has
 * inherited the backlog, and a Unix socket shares the address.
 */
static inline bool is_accepted(struct sock *sk)
{
	if (!is_unix(sk))
		return sk->sk_max_ack_backlog || !sk->sk_socket;

	struct unix_address *address = unix_address(sk);

	return address &&
	       (BPF_CORE_READ(address, refcnt.refs.counter) > 1 || !unix_address(unix_peer(sk)));
}

static inline bool is_send_buffer_full(const struct sock *sk)
{
	return (is_unix(sk) ? sk->sk_wmem_alloc.refs.counter : sk->sk_wmem_queued) >= sk->sk_sndbuf;
}

static inline u32 tcp_unsent(const struct tcp_sock *tcp)
{
	return tcp->write_seq - tcp->snd_nxt;
}

static inline u64 tcp_least_round_trip(const struct tcp_sock *tcp)
{
	return tcp->rtt_min.s[0].v * 1000ULL;
}

/* A TCP connection's name, as the end that opened it and the end that accepted it each see it. */
static inline u64 flow_of(const struct sock *sk, bool is_caller)
{
	const struct sock_common *common = &sk->__sk_common;
	u32 own = common->skc_num, other = bpf_ntohs(common->skc_dport);

	return is_caller ? own << 16 | other : other << 16 | own;
}

static inline void describe_peer(struct socket_peer *peer, struct sock *sk)
{
	*peer = (struct socket_peer){.family = sk->__sk_common.skc_family};
	if (peer->family == AF_UNIX)
		return;
	peer->port = bpf_ntohs(sk->__sk_common.skc_dport);
	if (peer->family == AF_INET)
		*(u32 *)peer->address = sk->__sk_common.skc_daddr;
	else if (bpf_core_field_exists(sk->__sk_common.skc_v6_daddr))
		bpf_core_read(peer->address, sizeof(peer->address), &sk->__sk_common.skc_v6_daddr);
}

/* The name that a Unix socket was connected to, and its size. */
static inline u32 copy_unix_path(u8 path[SOCKET_PATH_MAX], const struct unix_address *address)
{
	u64 size = BPF_CORE_READ(address, len) - sizeof(u16);

	if (size > SOCKET_PATH_MAX || bpf_core_read(path, size, &address->name[0].sun_path))
		return 0;
	return size;
}
