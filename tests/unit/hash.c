#include "shm/hash.h"

#include "tests/support/test.h"

static const unsigned shifts[] = { 0, 4, 12, 32, 48 };

TEST_EACH(ids_have_different_hashes_wherever_they_differ, shifts)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);

	for (uint64_t i = 0; i < 1000; i++)
		g_hash_table_add(seen, GUINT_TO_POINTER(hash_id(&(uint64_t){ i << shifts[_i] })));
	ck_assert_uint_eq(g_hash_table_size(seen), 1000);
}
