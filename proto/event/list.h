#pragma once

#include <glib.h>

/* Goes through a GQueue. The body may unlink or free `item`, but no other. */
#define LIST_FOREACH(item, queue)                  \
	for (GList *link_ = (queue)->head, *next_; \
	     link_ && (next_ = link_->next, (item) = link_->data, 1); link_ = next_)
