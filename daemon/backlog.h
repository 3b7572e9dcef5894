/* Cuts a large backlog by time, so that draining it does not keep the daemon from all else. */
#pragma once

#include "daemon/producer.h"

/*
 * If there are many `blocks`, moves those that can wait to the end. Returns the time up to which
 * the first `*ret_count` of them hold all records, or UINT64_MAX if that is all of them.
 */
uint64_t backlog_slice(const struct producer *producer, struct found_block *blocks, size_t count,
		       size_t *ret_count);
