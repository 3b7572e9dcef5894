/* Sites made at run time, in a hash trie that only grows and so needs no lock. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <tracedd.h>

#include "client/lib/text.h"
#include "shm/record.h"

enum {
	FANOUT_BITS = 2
};

struct node {
	struct tracedd_site site;
	struct node *_Atomic children[1 << FANOUT_BITS];
	char text[];
};

static struct node *_Atomic root;

static uint64_t hash_string(uint64_t hash, const char *text)
{
	return text_hash(hash, text, strlen(text) + 1);
}

static uint64_t hash_of(const struct tracedd_site *site)
{
	uint64_t hash = (uint64_t)site->line_ << 32 | site->kind_;

	return hash_string(hash_string(hash_string(hash, site->category_), site->name_),
			   site->file_);
}

static bool same_site(const struct tracedd_site *a, const struct tracedd_site *b)
{
	return a->kind_ == b->kind_ && a->line_ == b->line_ && strcmp(a->name_, b->name_) == 0 &&
	       strcmp(a->category_, b->category_) == 0 && strcmp(a->file_, b->file_) == 0;
}

static const char *keep(char **at, const char *text)
{
	const char *copy = *at;

	*at = stpcpy(*at, text) + 1;
	return copy;
}

static struct node *node_new(const struct tracedd_site *site)
{
	int saved_errno = errno;
	struct node *node = calloc(1, sizeof(*node) + strlen(site->category_) +
					      strlen(site->name_) + strlen(site->file_) + 3);
	char *at;

	errno = saved_errno;
	if (!node)
		return nullptr;

	at = node->text;
	node->site = *site;
	node->site.category_ = keep(&at, site->category_);
	node->site.name_ = keep(&at, site->name_);
	node->site.file_ = keep(&at, site->file_);
	return node;
}

struct tracedd_site *tracedd_site_get(enum tracedd_kind kind, const char *category,
				      const char *name, const char *file, uint32_t line)
{
	const struct tracedd_site wanted = {
		"", 0, category ? category : "", name ? name : "", file ? file : "", line, kind,
	};
	uint64_t hash = hash_of(&wanted);
	struct node *_Atomic *link = &root;
	struct node *made = nullptr;

	if (!record_is_event(kind))
		return nullptr;

	for (;; hash <<= FANOUT_BITS) {
		struct node *node = atomic_load_explicit(link, memory_order_acquire);

		if (!node) {
			made = made ? made : node_new(&wanted);
			if (!made || atomic_compare_exchange_strong(link, &node, made))
				return made ? &made->site : nullptr;
		}
		if (same_site(&node->site, &wanted)) {
			free(made);
			return &node->site;
		}
		link = &node->children[hash >> (64 - FANOUT_BITS)];
	}
}
