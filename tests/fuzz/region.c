/*
 * The region reader, and all that comes after it. The input picks a session, and then is a script
 * for a client: most steps go through the real writer, so that the daemon gets deep into the
 * region, and the rest overwrite any part of it. The same goes for the rings and messages of
 * --sched. Whatever happens, each file must be well-formed.
 */
#include <sys/mman.h>
#include <unistd.h>
#include <yajl/yajl_parse.h>

#include "proto/perfetto/trace.pb-c.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/informant.h"
#include "tests/fuzz/support/rig.h"

enum {
	STEPS_MAX = 256,
	EXTRAS_MAX = 8,
	TEXT_MAX = 255,
	RUNS_MAX = 12, /* enough to wrap the smallest ring; more would only be slow */
	SEEDS = 64,
	LYING_STEPS = 3, /* the last ones */
};

struct client {
	struct input input;
	struct forger forger;
	struct writer writers[RIG_SLOTS], *writer;
	struct informant informant;
	unsigned runs;
	bool has_sched;
	bool may_clear; /* a session that has stopped by itself would go away */
};

static char *const category_lists[] = { "*", "a", "b,c", "-a" };

static uint8_t next(struct client *client)
{
	return take_byte(&client->input);
}

static void take_text(struct client *client, char *ret, size_t room)
{
	size_t size = next(client) % MIN(room, 24);
	const uint8_t *bytes = take_bytes(&client->input, &size);

	*(char *)mempcpy(ret, bytes, size) = '\0';
}

/* Small numbers meet each other as ids, and times near the present meet the spans. */
static uint64_t take_value(struct client *client)
{
	uint8_t choice = next(client);

	if (choice < 128)
		return choice % 4;
	if (choice < 192)
		return clock_now() + (uint64_t)(choice - 176) * 200;
	return choice < 224 ? UINT64_MAX >> (choice - 192) : take_number(&client->input, 8);
}

/* The writer trusts its region, so it is kept from the two lies that it would suffer from. */
static bool can_write(struct client *client)
{
	struct writer *writer = client->writer;

	client->forger.header->settings &= ~(uint32_t)SETTING_LOSSLESS;
	if (!writer->slot)
		(void)writer_open(writer, &client->forger.pool,
				  (int32_t)(RIG_FIRST_TID + (writer - client->writers)));
	return writer->slot && writer->slot->gap.n_counts <= GAP_COUNTS &&
	       writer->slot->gap.n_spans <= GAP_SPANS;
}

static void append(struct client *client, uint32_t tag, const uint8_t *payload, size_t size)
{
	if (can_write(client) && !writer_append(client->writer, tag, payload, size))
		writer_lose(client->writer, &(struct lost_event){ tag & TAG_KIND, 1, 0, 0 });
}

static uint8_t *put_extra(struct client *client, uint8_t *at, unsigned type)
{
	uint32_t key = extra_is_argument(type) ? 2u * (next(client) % (RIG_SITES + 1)) : 0;
	char text[TEXT_MAX];

	at = store32(at, type | key << EXTRA_KEY_SHIFT);
	if (key == 0 && extra_is_argument(type)) {
		take_text(client, text, sizeof(text));
		*at = (uint8_t)strlen(text);
		at = mempcpy(at + 1, text, *at);
	}
	if (!extra_is_text(type))
		return store64(at, take_value(client));

	take_text(client, text, sizeof(text));
	return mempcpy(store16(at, (uint16_t)strlen(text)), text, strlen(text));
}

static void event(struct client *client)
{
	uint8_t payload[(EXTRAS_MAX + 1) * (EXTRA_WORD_SIZE + 2 * TEXT_MAX)], *end = payload;
	unsigned kind = RECORD_BEGIN + next(client) % RECORD_ASYNC_END, shape = next(client);

	if (kind >= RECORD_COMPLETE && shape < 240)
		end = put_extra(client, end, kind == RECORD_COMPLETE ? EXTRA_START : EXTRA_ID);
	for (unsigned n = shape / RIG_SITES % EXTRAS_MAX / 2; n > 0; n--) {
		unsigned type = next(client) % (EXTRA_NAME + 1);

		end = put_extra(client, end, extra_type_valid(type) ? type : EXTRA_JSON);
	}
	append(client, rig_tag(kind, shape), payload, (size_t)(end - payload));
}

static void plain_event(struct client *client)
{
	unsigned choice = next(client);

	append(client, rig_tag(RECORD_BEGIN + choice % 3, choice / 4), nullptr, 0);
}

/* Begins, ends or pairs of them, by the hundred; or one event that is larger than a block. */
static void bulk(struct client *client)
{
	static uint8_t payload[3 * BLOCK_SIZE];
	unsigned choice = next(client), way = choice % 4;

	if (client->runs++ >= RUNS_MAX)
		return;

	if (way == 3) {
		store16(store32(payload, EXTRA_STRING | 2 << EXTRA_KEY_SHIFT), sizeof(payload) - 6);
		append(client, rig_tag(RECORD_BEGIN + choice / 4 % 4, 0), payload, sizeof(payload));
	}
	for (unsigned i = 0; i < 300 && way < 3; i++)
		append(client, rig_tag(RECORD_BEGIN + (way == 2 ? i % 2 : way), choice / 4),
		       nullptr, 0);
}

static void lose(struct client *client)
{
	unsigned choice = next(client);
	struct lost_event lost = { RECORD_BEGIN + choice % RECORD_ASYNC_END, choice / 16 % 4,
				   client->writer->label.fiber, take_value(client) };

	if (can_write(client))
		writer_lose(client->writer, choice < 240 ? &lost : nullptr);
}

static void label(struct client *client)
{
	struct label *label = &client->writer->label;

	label->context = take_value(client);
	label->group = take_value(client);
	label->fiber = take_value(client);
	take_text(client, label->fiber_name, NAME_SIZE);
	client->writer->label_changed = true;
}

static void switch_thread(struct client *client)
{
	unsigned choice = next(client);

	if (choice >= 192) {
		writer_close(client->writer, false);
		*client->writer = (struct writer){};
	}
	client->writer = &client->writers[choice % RIG_SLOTS];
}

static void add_name(struct client *client)
{
	unsigned choice = next(client);
	char text[NAME_SIZE];

	take_text(client, text, sizeof(text));
	if (choice % 4 == 0)
		shared_name_set(&client->forger.header->name, text, true);
	else if (choice % 4 == 1 && can_write(client))
		shared_name_set(&client->writer->slot->name, text, true);
	else if (choice % 4 == 2)
		forger_add_category(&client->forger, text);
	else
		append(client,
		       RECORD_INSTANT | forger_add_site(&client->forger, choice / 4 % 5, text, text)
						<< TAG_SITE_SHIFT,
		       nullptr, 0);
}

static void pass_time(struct client *client)
{
	clock_set(clock_now() + (UINT64_C(1) << next(client) % 40));
}

static void drain(struct client *client)
{
	unsigned choice = next(client);
	Control__Request request = rig_request(choice < 128 ? CONTROL__REQUEST__COMMAND__STATUS
							    : CONTROL__REQUEST__COMMAND__SET);

	if (choice >= 240 && client->may_clear)
		request.command = CONTROL__REQUEST__COMMAND__CLEAR;
	request.categories = category_lists[choice % G_N_ELEMENTS(category_lists)];
	(void)rig_ask(&request, -1);
}

static void raw_record(struct client *client)
{
	uint32_t tag = (uint32_t)take_number(&client->input, 2);
	size_t size = next(client);
	const uint8_t *payload = take_bytes(&client->input, &size);

	append(client, tag, payload, size);
}

static void scribble(struct client *client)
{
	const struct region *region = &client->forger.pool.region;
	const struct {
		void *start;
		size_t size;
	} areas[] = {
		{ region->front, offsetof(struct region_header, patterns) },
		{ region->front->categories, 64 },
		{ (void *)region->taken, sizeof(uint64_t) },
		{ region->slots, RIG_SLOTS * sizeof(struct slot) },
		{ region->sites, 256 },
		{ &region->blocks[0], 1024 },
		{ &region->blocks[1], 64 },
		{ region->blocks, region->shape.blocks * sizeof(struct block) },
	};
	unsigned choice = next(client), area = choice % G_N_ELEMENTS(areas);
	size_t offset = take_number(&client->input, 2) % areas[area].size;
	size_t size = MIN(choice / G_N_ELEMENTS(areas) % 8 + 1, areas[area].size - offset);
	const uint8_t *bytes = take_bytes(&client->input, &size);

	memcpy((char *)areas[area].start + offset, bytes, size);
}

static void inform(struct client *client)
{
	if (client->has_sched)
		informant_act(&client->informant, &client->input);
}

static void misinform(struct client *client)
{
	informant_lie(&client->informant, &client->input);
}

static void (*const steps[])(struct client *) = {
	event,  event,  event,         event,      plain_event, plain_event, plain_event,
	bulk,   lose,   switch_thread, add_name,   pass_time,   label,       drain,
	inform, inform, inform,        raw_record, scribble,    misinform,
};

static void check_json(const uint8_t *bytes, size_t size, bool many)
{
	yajl_handle parser = yajl_alloc(nullptr, nullptr, nullptr);

	yajl_config(parser, yajl_allow_multiple_values, many);
	if (yajl_parse(parser, bytes, size) != yajl_status_ok ||
	    (size > 0 && yajl_complete_parse(parser) != yajl_status_ok))
		g_error("%s", yajl_get_error(parser, 1, bytes, size));
	yajl_free(parser);
}

static void check_file(int fd, const Control__Output *output)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, nullptr);
	const char *text = g_mapped_file_get_contents(file);
	size_t size = g_mapped_file_get_length(file);
	ProtobufCMessage *trace;

	if (output->gzip || size == 0)
		return;

	if (output->format == CONTROL__OUTPUT__FORMAT__PERFETTO) {
		trace = protobuf_c_message_unpack(&perfetto__trace__descriptor, nullptr, size,
						  (const uint8_t *)text);
		g_assert_nonnull(trace);
		protobuf_c_message_free_unpacked(trace, nullptr);
		return;
	}

	g_assert_true(g_utf8_validate_len(text, size, nullptr));
	g_assert_null(memchr(text, '\033', size));
	if (output->format == CONTROL__OUTPUT__FORMAT__CHROME_JSON ||
	    output->format == CONTROL__OUTPUT__FORMAT__JSON_LINES)
		check_json((const uint8_t *)text, size,
			   output->format == CONTROL__OUTPUT__FORMAT__JSON_LINES);
}

static Control__Output take_output(struct client *client)
{
	Control__Output output = CONTROL__OUTPUT__INIT;
	unsigned choice = next(client);

	output.name = "output";
	output.format = choice % 8 % (CONTROL__OUTPUT__FORMAT__ATRACE + 1);
	output.has_gzip = output.gzip = choice / 8 == 30;
	output.has_compress_packets = output.compress_packets = choice / 8 == 31;
	return output;
}

static Control__Options take_options(struct client *client)
{
	Control__Options options = CONTROL__OPTIONS__INIT;
	unsigned choice = next(client);

	options.mode = choice % 4;
	options.categories = category_lists[choice & 4 ? choice / 64 : 0];
	options.has_cpu_time = options.cpu_time = choice & 8;
	options.has_min_duration_ns = choice & 16;
	options.min_duration_ns = choice & 16 ? 500 : 0;
	options.fold = choice & 32 ? category_lists[1 + choice / 64 % 3] : nullptr;
	options.has_sched = options.sched = client->has_sched = next(client) % 2;
	options.has_buffer_size = true;
	options.buffer_size = SESSION_BUFFER_MIN;
	return options;
}

static Control__Filter take_filter(struct client *client)
{
	Control__Filter filter = CONTROL__FILTER__INIT;
	unsigned choice = next(client);

	filter.has_last_ns = choice & 1;
	filter.last_ns = UINT64_C(1000) << choice / 16;
	filter.has_until_ns = choice & 2;
	filter.until_ns = NS_PER_S + (UINT64_C(4000) << choice / 16);
	filter.has_context = (choice & 12) == 4;
	filter.context = 1;
	filter.categories = (choice & 12) == 8 ? "a" : nullptr;
	return filter;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct client client = { .input = { data, size }, .writer = client.writers };
	Control__Request start = rig_request(CONTROL__REQUEST__COMMAND__START);
	Control__Request stop = rig_request(CONTROL__REQUEST__COMMAND__STOP);
	Control__Options options = take_options(&client);
	Control__Output output = take_output(&client);
	Control__Filter filter = take_filter(&client);
	unsigned early = next(&client), ending = next(&client);
	int file = memfd_create("output", MFD_CLOEXEC);

	client.may_clear = options.mode == CONTROL__OPTIONS__MODE__RING;
	start.options = &options;
	start.has_own_pid = true;
	start.own_pid = getpid();
	stop.filter = &filter;
	(options.mode == CONTROL__OPTIONS__MODE__STREAM ? &start : &stop)->output = &output;
	g_assert_true(rig_ask(&start, file));

	/* Some steps may come before the daemon first sees the region. */
	rig_forge(&client.forger);
	for (unsigned i = 0; i < STEPS_MAX && client.input.left > 0; i++) {
		if (i == (early < 224 ? 0 : early - 224)) {
			close(forger_hand_over(client.forger.fd));
			rig_turn();
		}
		steps[next(&client) % G_N_ELEMENTS(steps)](&client);
	}

	/* To the daemon, a region with another image means that the program has called exec. */
	if (ending % 2) {
		struct forger successor;

		rig_forge(&successor);
		successor.header->image = 1;
		close(forger_hand_over(successor.fd));
		forger_close(&successor);
	}

	g_assert_true(rig_ask(&stop, file));
	check_file(file, &output);
	close(file);
	informant_leave(&client.informant);
	forger_close(&client.forger);
	rig_reset();
	return 0;
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint8_t script[512];

	rig_start();
	/* Any bytes are a script. In every other seed they steer clear of the steps that lie. */
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		for (size_t i = 0; i < sizeof(script); i++) {
			script[i] = (uint8_t)g_rand_int(random);
			if (seed % 2 &&
			    script[i] % G_N_ELEMENTS(steps) >= G_N_ELEMENTS(steps) - LYING_STEPS)
				script[i] -= G_N_ELEMENTS(steps) - LYING_STEPS;
		}
		fuzz_seed(script, sizeof(script));
	}
	return 0;
}
