#include "client/lib/emit_slowly.h"

#include "client/lib/extras.h"
#include "client/lib/format.h"
#include "client/lib/site.h"

static void lose_without_slot(void)
{
	struct region_header *header = process_header(process_state());

	if (header)
		atomic_fetch_add(&header->lost, 1);
}

/* The interrupted event owns the writer, so this may only count. */
static void lose_interrupting(struct thread_state *thread, unsigned kind)
{
	if (!thread->writer.slot) {
		lose_without_slot();
		return;
	}

	atomic_fetch_add(&thread->writer.slot->interrupted, 1);
	if (kind == RECORD_BEGIN)
		thread->lost_begins++;
	else if (kind == RECORD_END && thread->lost_begins > 0)
		thread->lost_begins--;
	else if (kind == RECORD_END || kind == RECORD_ASYNC_BEGIN || kind == RECORD_ASYNC_END)
		thread->lost_its_place = true;
	thread->generation = GENERATION_NONE;
}

static void write_or_lose(struct thread_state *thread, const struct tracedd_site *site,
			  uint32_t tag, const struct tracedd_extra *extras, size_t count,
			  bool copy_keys)
{
	struct writer *writer = &thread->writer;
	uint32_t id = tag >> TAG_SITE_SHIFT, kind = tag & TAG_KIND;
	uint8_t *end = thread->staging;

	if (count > 0 && id)
		end = extras_encode(end, extras, count, copy_keys ? 0 : id + 1, &tag);
	if ((kind == RECORD_BEGIN || kind == RECORD_END) && !writer->label.fiber &&
	    (atomic_load_explicit(writer->shared_settings, memory_order_relaxed) &
	     SETTING_CPU_TIME))
		end = store64(store32(end, EXTRA_CPU_TIME), clock_ns(CLOCK_THREAD_CPUTIME_ID));

	if (!id || !writer_append(writer, tag, thread->staging, (size_t)(end - thread->staging)))
		writer_lose(writer, &(struct lost_event){
					    .kind = kind,
					    .category = site_category(thread->process, site),
					    .fiber = writer->label.fiber,
					    .async_id = count > 0 && extras[0].type == EXTRA_ID
								? extras[0].value.word
								: 0,
				    });
}

static void emit_on(struct thread_state *thread, struct tracedd_site *site,
		    const struct tracedd_extra *extras, size_t count, unsigned call,
		    uintptr_t frame)
{
	struct process_state *process = thread->process;
	uint32_t tag;

	if (thread->phase != THREAD_IDLE && !thread_recover(thread, frame)) {
		lose_interrupting(thread, tag_for(site->kind_, call));
		return;
	}
	if (!thread->writer.slot && !thread_open(thread)) {
		/* After a fork that ran no handlers, it was the parent's switch that was on. */
		if (tracedd_site_enabled(site)) {
			lose_without_slot();
			thread->lost_its_place = true;
		}
		return;
	}

	/*
	 * Outside the event, since it blocks signals and they would all arrive inside. A scope's
	 * end does not know the site's keys, so it must not be the one to register it.
	 */
	tag = call & CALL_ENDS_SCOPE
		      ? site_tag(process, site)
		      : site_register(process, site, extras, call & CALL_COPIES_KEYS ? 0 : count);

	thread_enter(thread, frame);
	/* First, so that what a handler asks for from here on is not overwritten. */
	thread->generation = process->generation;
	atomic_signal_fence(memory_order_seq_cst);
	if (thread->lost_its_place || thread->lost_begins > 0) {
		thread->lost_its_place = false;
		thread->lost_begins = 0;
		writer_lose(&thread->writer, nullptr);
	}
	write_or_lose(thread, site, tag_for(tag, call), extras, count, call & CALL_COPIES_KEYS);
	thread_leave(thread);
}

struct tracedd_site *emit_slowly(struct tracedd_site *site, const struct tracedd_extra *extras,
				 size_t count, unsigned call, uintptr_t frame)
{
	struct thread_loan loan;

	if (this_thread.muted || ((call & CALL_ASKS) && !site_is_on(site)))
		return nullptr;
	/* Its begin was the parent's. */
	if ((call & CALL_ENDS_SCOPE) && !site_is_in_region(process_state(), site))
		return nullptr;

	loan = thread_borrow();
	if (!loan.thread) {
		lose_without_slot();
	} else {
		emit_on(loan.thread, site, extras, count, call, frame);
		if (loan.thread->format_used)
			format_release(loan.thread, extras, count);
	}
	thread_return(loan);
	return site;
}
