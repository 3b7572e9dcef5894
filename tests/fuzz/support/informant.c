#include "tests/fuzz/support/informant.h"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shm/socket.h"
#include "tests/fuzz/support/rig.h"

enum {
	FLOOD = 200, /* records; more than a ring of 4 KiB holds */
};

static void tell(struct informant *informant, const ProtobufCMessage *message, int fd)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	wire_frame(bytes, message);
	(void)socket_send(informant->socket, bytes->data, bytes->len, fd);
	rig_turn();
}

static void join(struct informant *informant)
{
	Control__Request request = rig_request(CONTROL__REQUEST__COMMAND__WATCH);
	Control__Watching message = CONTROL__WATCHING__INIT;
	Control__Watching__Ring ring = CONTROL__WATCHING__RING__INIT;

	*informant = (struct informant){ .replies = g_byte_array_new(),
					 .socket = forger_connect(SOCKET_CONTROL, SOCK_NONBLOCK),
					 .order = CONTROL__ORDER__INIT };
	tell(informant, &request.base, -1);

	message.ring = &ring;
	for (ring.cpu = 0; ring.cpu < FAKE_CPUS; ring.cpu++) {
		fake_ring_open(&informant->rings[ring.cpu]);
		ring.size = informant->rings[ring.cpu].size;
		tell(informant, &message.base, informant->rings[ring.cpu].fd);
	}
}

void informant_leave(struct informant *informant)
{
	if (!informant->replies)
		return;

	close(informant->socket);
	for (unsigned cpu = 0; cpu < FAKE_CPUS; cpu++) {
		close(informant->rings[cpu].fd);
		fake_ring_close(&informant->rings[cpu]);
	}
	g_clear_pointer(&informant->replies, g_byte_array_unref);
}

static struct fake_ring *take_ring(struct informant *informant, struct input *input)
{
	return &informant->rings[take_byte(input) % FAKE_CPUS];
}

/* One more than the rig has slots for, so that some thread writes no events. */
static int32_t take_tid(struct input *input)
{
	return RIG_FIRST_TID + take_byte(input) % (RIG_SLOTS + 1);
}

static void answer(struct informant *informant, struct input *input)
{
	Control__Watching message = CONTROL__WATCHING__INIT;
	Control__Watching__Answer answer = CONTROL__WATCHING__ANSWER__INIT;
	int32_t tid = take_tid(input);
	uint32_t state = take_byte(input);
	ProtobufCMessage *reply;

	while (wire_receive(informant->socket, informant->replies, CONTROL_REPLY_MAX,
			    &control__reply__descriptor, nullptr, &reply) == 0) {
		if (((Control__Reply *)reply)->order)
			informant->order = *((Control__Reply *)reply)->order;
		protobuf_c_message_free_unpacked(reply, nullptr);
	}

	message.answer = &answer;
	answer.order = &informant->order;
	answer.refusal = state >= 240 ? "refused" : nullptr;
	answer.has_since_ns = true;
	answer.since_ns = clock_now() - (UINT64_C(1) << take_byte(input) % 40);
	answer.n_tids = answer.n_states = 1;
	answer.tids = &tid;
	answer.states = &state;
	tell(informant, &message.base, -1);
}

static void switch_once(struct informant *informant, struct input *input)
{
	struct fake_switch what = { getpid(), take_tid(input), clock_now() };
	struct fake_ring *ring = take_ring(informant, input);

	fake_ring_write(ring, what, take_byte(input) % STATE_KINDS);
}

static void flood(struct informant *informant, struct input *input)
{
	struct fake_ring *ring = take_ring(informant, input);
	int32_t tid = take_tid(input);

	for (unsigned i = 0; i < FLOOD; i++)
		fake_ring_write(ring, (struct fake_switch){ getpid(), tid, clock_now() },
				i % 2 ? STATE_SLEEPING : STATE_RUNNING);
}

static void wake(struct informant *informant, struct input *input)
{
	int fd = take_ring(informant, input)->fd;

	(void)eventfd_write(fd, 1);
	rig_turn();
	(void)eventfd_read(fd, &(eventfd_t){});
}

static void recount(struct informant *informant, struct input *input)
{
	Control__Watching message = CONTROL__WATCHING__INIT;

	message.has_lost = true;
	message.lost = UINT64_MAX >> take_byte(input) % 64;
	tell(informant, &message.base, -1);
}

static void leave(struct informant *informant, struct input *input G_GNUC_UNUSED)
{
	informant_leave(informant);
	rig_turn();
}

void informant_act(struct informant *informant, struct input *input)
{
	static void (*const acts[])(struct informant *, struct input *) = {
		switch_once, switch_once, switch_once, switch_once, switch_once, switch_once,
		flood,       flood,       answer,      wake,        recount,     leave,
	};

	if (!informant->replies) {
		join(informant);
		answer(informant, input);
	}
	acts[take_byte(input) % G_N_ELEMENTS(acts)](informant, input);
}

void informant_lie(struct informant *informant, struct input *input)
{
	unsigned choice = take_byte(input);
	size_t back = take_byte(input), size = choice / 4 % 32 + 1;
	const uint8_t *bytes = take_bytes(input, &size);
	struct fake_ring *ring = take_ring(informant, input);
	uint8_t message[UINT8_MAX];

	if (!informant->replies)
		return;

	if (choice % 4 == 0) {
		memcpy(store32(message, (uint32_t)size), bytes, size);
		(void)socket_send(informant->socket, message, sizeof(uint32_t) + size,
				  back % 2 ? ring->fd : -1);
		rig_turn();
	} else if (choice % 4 == 1) {
		memcpy(&ring->control->data_head, bytes, MIN(size, sizeof(uint64_t)));
	} else {
		for (size_t i = 0; i < size; i++)
			ring->data[(ring->control->data_head - back + i) % ring->size] = bytes[i];
	}
}
