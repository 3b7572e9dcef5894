#include "client/tracectl/function_server.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/tracectl/message.h"
#include "client/tracectl/symbols.h"
#include "shm/functions.h"
#include "shm/socket.h"

struct function_server {
	struct sockaddr_un address;
	int socket;
	GThread *thread;
	bool was_asked;
	struct symbols *symbols;
	GHashTable *tables; /* GBytes, by the GBytes of a module_identity */
};

struct draft {
	GArray *entries;
	GString *names;
};

static void add_function(uint64_t address, const char *name, void *data)
{
	struct draft *draft = data;
	struct function_entry entry = { address, draft->names->len };

	g_array_append_val(draft->entries, entry);
	g_string_append_len(draft->names, name, (gssize)strlen(name) + 1);
}

static GBytes *make_table(struct symbols *symbols, const struct module_identity *module)
{
	g_autoptr(GBytes) build_id = g_bytes_new(module->build_id, module->build_id_size);
	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct function_entry));
	struct draft draft = { entries, g_string_new(nullptr) };
	uint64_t count, size;

	symbols_each(symbols, module->path, build_id, add_function, &draft);
	count = entries->len;
	size = count * sizeof(struct function_entry);
	for (size_t i = 0; i < count; i++)
		g_array_index(entries, struct function_entry, i).name +=
			sizeof(struct function_table) + size;

	g_string_prepend_len(draft.names, entries->data, (gssize)size);
	g_string_prepend_len(draft.names, (const char *)&count, sizeof(count));
	return g_string_free_to_bytes(draft.names);
}

static GBytes *table_of(struct function_server *server, const struct module_identity *module)
{
	g_autoptr(GBytes) key = g_bytes_new(module, module_identity_size(module));
	GBytes *table = g_hash_table_lookup(server->tables, key);

	if (!table) {
		table = make_table(server->symbols, module);
		g_hash_table_insert(server->tables, g_steal_pointer(&key), table);
	}
	return table;
}

static void answer(struct function_server *server, int connection)
{
	const struct timeval patience = { .tv_sec = 1 };
	struct module_identity module;
	const void *table;
	size_t size;
	int fd;

	/* A process that is stopped half-way must not hold up the others. */
	(void)setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (recv(connection, &module, sizeof(module), 0) != sizeof(module) ||
	    module.build_id_size > BUILD_ID_MAX || !memchr(module.path, '\0', PATH_MAX))
		return;

	server->was_asked = true;
	table = g_bytes_get_data(table_of(server, &module), &size);
	fd = memfd_create("tracedd-functions", MFD_CLOEXEC);
	if (fd < 0)
		return;
	if (write(fd, table, size) == (ssize_t)size)
		(void)socket_send(connection, "", 1, fd);
	close(fd);
}

static void *serve(void *data)
{
	struct function_server *server = data;

	/* It fails with EINVAL once the socket is shut down. */
	for (int fd; (fd = (int)TEMP_FAILURE_RETRY(
			      accept4(server->socket, nullptr, nullptr, SOCK_CLOEXEC))) >= 0;
	     close(fd))
		answer(server, fd);
	/* So that nobody waits for an answer, whatever the cause was. */
	(void)shutdown(server->socket, SHUT_RDWR);
	return nullptr;
}

struct function_server *function_server_start(const char *folder)
{
	struct function_server *server = g_new0(struct function_server, 1);

	server->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (server->socket < 0 || socket_address(folder, "functions", &server->address) < 0 ||
	    bind(server->socket, (struct sockaddr *)&server->address, sizeof(server->address)) <
		    0 ||
	    listen(server->socket, SOMAXCONN) < 0) {
		say("--functions cannot listen in %s: %s", folder, g_strerror(errno));
		if (server->socket >= 0)
			close(server->socket);
		g_free(server);
		return nullptr;
	}

	server->symbols = symbols_new();
	server->tables =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
				      (GDestroyNotify)g_bytes_unref);
	server->thread = g_thread_new("functions", serve, server);
	return server;
}

const char *function_server_path(const struct function_server *server)
{
	return server->address.sun_path;
}

bool function_server_stop(struct function_server *server)
{
	bool was_asked;

	(void)shutdown(server->socket, SHUT_RDWR);
	g_thread_join(server->thread);
	was_asked = server->was_asked;

	close(server->socket);
	g_hash_table_unref(server->tables);
	symbols_free(server->symbols);
	g_free(server);
	return was_asked;
}
