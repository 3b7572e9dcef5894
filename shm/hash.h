/* Hashes of 64 bits. Any of the bits serve as an index, and all of them stand for what went in. */
#pragma once

#include "shm/record.h"

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
	__extension__ unsigned __int128 product =
		(unsigned __int128)(hash ^ word ^ 0xbf58476d1ce4e5b9) * 0x9e3779b97f4a7c15;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *start, size_t size)
{
	const uint8_t *bytes = start;
	uint64_t rest = 0;
	size_t i = 0;

	hash = hash_word(hash_word(0, hash), size);
	for (; i + sizeof(hash) <= size; i += sizeof(hash))
		hash = hash_word(hash, load64(bytes + i));
	for (; i < size; i++)
		rest = rest << 8 | bytes[i];
	return hash_word(hash, rest);
}

/*
 * For a GHashTable whose keys start with a 64-bit id. g_int64_hash() may take only the lower half,
 * and ids like `tid << 32` would then make every lookup linear.
 */
static inline unsigned hash_id(const void *key)
{
	return (unsigned)hash_word(0, load64(key));
}

/*
 * An index into a table of 2^(64 - shift) entries. Keys that count up get one each, which a better
 * hash would not give them.
 */
static inline size_t hash_index(uint64_t key, unsigned shift)
{
	return (size_t)(key * 0x9e3779b97f4a7c15 >> shift);
}
