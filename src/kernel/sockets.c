#include "kernel/sockets.h"

#include "base/file.h"
#include "base/table.h"
#include "base/text.h"

#include <netinet/tcp.h>

/* A line of a file such as /proc/net/tcp. */
struct listed_socket {
	u32 port;
	u32 state;
	u64 unread; /* bytes, or a listener's connections */
};

typedef VECTOR(struct listed_socket) socket_list;

struct holdings {
	struct table inodes;
	u32 holder; /* a thread that has one of them */
};

static void add_holdings(struct holdings *holdings, u32 pid)
{
	u32 tid = procfs_living_thread(pid);
	AUTO_FREE char *path = xasprintf("/proc/%u/fd", tid);
	AUTO(closedir) DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		char link[64] = "";
		const char *inode;

		if (readlinkat(dirfd(folder), entry->d_name, link, sizeof(link) - 1) < 0 ||
		    !(inode = text_after(link, "socket:[")))
			continue;
		table_put(&holdings->inodes, strtoull(inode, NULL, 10), holdings);
		holdings->holder = holdings->holder ?: tid;
	}
}

static void list_sockets(const struct holdings *holdings, const char *table, socket_list *list)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/net/%s", holdings->holder, table);
	AUTO(fclose) FILE *file = fopen(path, "re");
	struct listed_socket socket;
	u64 inode;

	for (char line[256]; file && fgets(line, sizeof(line), file);)
		if (sscanf(line, "%*s %*[^:]:%x %*s %x %*x:%llx %*s %*s %*s %*s %llu", &socket.port,
			   &socket.state, &socket.unread, &inode) == 4 &&
		    table_get(&holdings->inodes, inode))
			vector_push(list, socket);
}

static void add_ports(id_vector *ports, const socket_list *list, u32 state)
{
	vector_each(socket, list)
		if (socket->state == state && !ids_have(ports, socket->port))
			vector_push(ports, socket->port);
}

void socket_survey_init(struct socket_survey *survey, const id_vector *pids)
{
	SCOPED(vector_deinit) id_vector family = {};
	SCOPED(vector_deinit) socket_list tcp = {}, udp = {};
	struct holdings holdings = {};

	vector_each(pid, pids)
		vector_push(&family, *pid);
	for (size_t i = 0; i < family.count; i++) {
		add_holdings(&holdings, family.items[i]);
		procfs_children(family.items[i], &family);
	}
	list_sockets(&holdings, "tcp", &tcp);
	list_sockets(&holdings, "tcp6", &tcp);
	list_sockets(&holdings, "udp", &udp);
	list_sockets(&holdings, "udp6", &udp);
	table_deinit(&holdings.inodes);

	*survey = (struct socket_survey){};
	add_ports(&survey->listening, &tcp, TCP_LISTEN);
	add_ports(&survey->bound, &udp, TCP_CLOSE);
	vector_each(socket, &tcp)
		if (socket->state == TCP_LISTEN)
			survey->waiting += socket->unread;
		else if (ids_have(&survey->listening, socket->port))
			survey->waiting += socket->unread > 0;
}

void socket_survey_deinit(struct socket_survey *survey)
{
	vector_deinit(&survey->listening);
	vector_deinit(&survey->bound);
}
