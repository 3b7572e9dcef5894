#include "proto/read/align.h"

bool is_same_host(const struct origin *a, const struct origin *b)
{
	return *a->boot_id && g_str_equal(a->boot_id, b->boot_id) && g_str_equal(a->host, b->host);
}

/* The wall time at which its clock read 0. */
static int64_t epoch_of(const struct origin *origin)
{
	return (int64_t)(origin->wall - origin->time);
}

struct origin align_captures(GPtrArray *all, struct read_result *remarks)
{
	struct origin base = ((struct capture *)all->pdata[0])->origin;
	bool is_one_host = true, has_other_host = false;

	for (unsigned i = 1; i < all->len; i++) {
		const struct origin *origin = &((struct capture *)all->pdata[i])->origin;

		is_one_host &= is_same_host(origin, &base);
		if (origin->wall && (!base.wall || epoch_of(origin) < epoch_of(&base)))
			base = *origin;
	}

	for (unsigned i = 0; i < all->len; i++) {
		const char *host = ((struct capture *)all->pdata[i])->origin.host;

		has_other_host |= *host && !g_str_equal(host, base.host) && *base.host;
	}

	for (unsigned i = 0; i < all->len && all->len > 1; i++) {
		struct capture *capture = all->pdata[i];
		const struct origin *origin = &capture->origin;
		const char *name = capture_first_part(capture)->file.name;

		capture->tell_place = has_other_host && *origin->host;
		capture->place =
			capture->tell_place ? g_strdup(origin->host) : g_path_get_basename(name);
		if (origin->wall)
			capture->shift = MIN((uint64_t)epoch_of(origin) - (uint64_t)epoch_of(&base),
					     ITEM_TIME_MAX);
		else
			remarks_warn(
				remarks,
				"%s has no wall time to align it by, so its times stay as they are",
				name);
	}

	if (!is_one_host)
		base.boot_id[0] = base.host[0] = '\0';
	return base;
}
