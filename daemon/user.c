#include "daemon/user.h"

#include <errno.h>
#include <grp.h>
#include <unistd.h>

#include "shm/limit.h"

#define GROUP_THAT_SEES_ALL "tracedd"

struct user {
	unsigned used[RESOURCE_COUNT];
	unsigned charges;
	size_t bytes;
};

static bool is_in_group(int socket, gid_t primary, gid_t wanted)
{
	g_autofree gid_t *groups = nullptr;
	socklen_t size = 0;

	if (primary == wanted)
		return true;

	/* The first call only learns the size. */
	(void)getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
	groups = g_malloc(size + sizeof(gid_t));
	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return false;

	for (size_t i = 0; i < size / sizeof(gid_t); i++)
		if (groups[i] == wanted)
			return true;
	return false;
}

int peer_of_socket(const struct daemon *daemon, int socket, bool with_rights, struct peer *ret)
{
	struct ucred credentials;
	socklen_t size = sizeof(credentials);
	const struct group *group;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
		return -errno;

	*ret = (struct peer){ credentials.uid, credentials.pid, false };
	if (!with_rights)
		return 0;

	/* A private daemon takes only its owner's command, whichever user that turns into. */
	if (credentials.uid == 0 || (daemon->is_private && credentials.uid == geteuid())) {
		ret->sees_all = true;
		return 0;
	}
	if (daemon->is_private)
		return -EPERM;

	group = getgrnam(GROUP_THAT_SEES_ALL);
	ret->sees_all = group && is_in_group(socket, credentials.gid, group->gr_gid);
	return 0;
}

unsigned user_limit(enum resource resource)
{
	static const unsigned limits[RESOURCE_COUNT] = {
		[RESOURCE_CONNECTIONS] = 64,
		[RESOURCE_PROGRAMS] = 8192,
		[RESOURCE_SESSIONS] = 32,
		[RESOURCE_DUMPS] = 8,
	};

	/* A program takes two descriptors, and one user must leave some for the others. */
	if (resource == RESOURCE_PROGRAMS)
		return (unsigned)MIN(limits[resource], limit_of(RLIMIT_NOFILE) / 4);
	return limits[resource];
}

uint64_t user_memory_limit(const struct peer *peer)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t allowed = MIN(limit_of(RLIMIT_DATA), limit_of(RLIMIT_AS));
	unsigned share = peer->sees_all ? 2 : 8;

	/* Past what it is allowed, a failed allocation would end the daemon for everybody. */
	return MIN(MAX(memory / share, UINT64_C(256) << 20), allowed / share);
}

bool charge_take(struct daemon *daemon, uid_t uid, enum resource resource, struct charge *ret)
{
	struct user *user = g_hash_table_lookup(daemon->users, GUINT_TO_POINTER(uid));

	if ((user ? user->used[resource] : 0) >= user_limit(resource))
		return false;

	if (!user) {
		user = g_new0(struct user, 1);
		g_hash_table_insert(daemon->users, GUINT_TO_POINTER(uid), user);
	}
	user->used[resource]++;
	user->charges++;
	*ret = (struct charge){ daemon, uid, resource, 0 };
	return true;
}

bool charge_bytes(struct charge *charge, size_t bytes)
{
	bool grew = bytes > charge->bytes;
	struct user *user;

	if (bytes == charge->bytes)
		return true;

	user = g_hash_table_lookup(charge->daemon->users, GUINT_TO_POINTER(charge->uid));
	user->bytes += bytes - charge->bytes;
	charge->bytes = bytes;
	return !grew ||
	       user->bytes <= user_memory_limit(&(struct peer){ .sees_all = charge->uid == 0 });
}

void charge_release(struct charge *charge)
{
	struct user *user;

	if (!charge->daemon)
		return;

	user = g_hash_table_lookup(charge->daemon->users, GUINT_TO_POINTER(charge->uid));
	user->used[charge->resource]--;
	user->bytes -= charge->bytes;
	if (--user->charges == 0)
		g_hash_table_remove(charge->daemon->users, GUINT_TO_POINTER(charge->uid));
	charge->daemon = nullptr;
}
