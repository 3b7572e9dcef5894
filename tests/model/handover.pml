/*
 * Block hand-over and loss counting: shm/writer.c against shm/reader.c as daemon/drain.c uses it.
 * Each access to the region is a step, and the process may be killed between any two.
 *
 * It checks that the daemon meets each thread's events once and in order, as records or in a gap;
 * that only the event in hand at a kill may go unaccounted; and, under LOSSLESS, that no thread
 * waits for ever.
 * Memory is sequentially consistent here: the orderings are for `make check-tsan`.
 *
 * Define THREADS, BLOCKS and EVENTS, and perhaps LOSSLESS. Each WITHOUT_ name takes one precaution
 * out, and must make the check fail.
 */
#define RECORDS 2 /* in a block */

#define GAP_EMPTY 0
#define GAP_WRITING 1
#define GAP_READY 2 /* plus the version */

mtype = { EVENT, LONG_EVENT, PART, GAP };

typedef Record {
	mtype kind;
	byte number; /* of the event or the gap */
	byte count
};

typedef Block {
	bool taken;
	byte used; /* with `finished`, one word */
	bool finished;
	byte slot, sequence;
	Record records[RECORDS]
};

typedef Slot {
	bool exited;
	byte gap_state, gap_sequence, gap_number, gap_count
};

/* The region. */
Block blocks[BLOCKS];
Slot slots[THREADS];
bool freed[THREADS]; /* whether header.freed has changed since that thread read it */

/* The truth, to judge the daemon by. */
byte begun[THREADS], emitted[THREADS];
bool dead;
/* Stands for the daemon's timer: polling an unchanged region would hide a deadlock. */
bool news;

/* ---- A thread ---- */

#define NONE BLOCKS

inline put(what, its_number, its_count)
{
	d_step {
		blocks[block].records[used].kind = what;
		blocks[block].records[used].number = its_number;
		blocks[block].records[used].count = its_count
	}
	d_step { used++; blocks[block].used = used; news = true }
}

inline finish_block()
{
	if
	:: d_step {
		block != NONE;
		blocks[block].finished = true; news = true;
		block = NONE; used = 0; sequence++
	}
	:: else
	fi
}

inline take_block()
{
	block = 0;
	do
	:: d_step { block < BLOCKS && blocks[block].taken; block++ }
	:: atomic { block < BLOCKS && !blocks[block].taken; blocks[block].taken = true; break }
	:: block == NONE -> break
	od
}

inline lock_gap()
{
	d_step { gap_is_ours = slots[me].gap_state != GAP_EMPTY; slots[me].gap_state = GAP_WRITING }
}

inline start_block()
{
	if
	:: d_step { !found_full || freed[me]; freed[me] = false }; take_block()
	:: else
	fi;
#ifdef LOSSLESS
	do
	:: d_step { block == NONE && freed[me]; freed[me] = false }; take_block()
	:: block != NONE -> break
	od;
#endif
	if
	:: d_step { block == NONE; found_full = true }
	:: else ->
		d_step {
			found_full = false;
			blocks[block].slot = me; blocks[block].sequence = sequence
		}
		if
		:: losing ->
			lock_gap();
			if
			:: gap_is_ours -> put(GAP, slots[me].gap_number, slots[me].gap_count)
			:: else
			fi;
			d_step { slots[me].gap_state = GAP_EMPTY; losing = false; gap_is_ours = false }
		:: else
		fi
	fi
}

inline lose()
{
	lock_gap();
	if
	:: !gap_is_ours ->
		slots[me].gap_count = 0;
		slots[me].gap_sequence = sequence;
		slots[me].gap_number++
	:: else
	fi;
	slots[me].gap_count++;
	d_step {
#ifndef WITHOUT_GAP_VERSION
		gap_version++;
#endif
		slots[me].gap_state = GAP_READY + gap_version;
		losing = true; gap_is_ours = false; news = true
	}
}

inline need_block()
{
	if
	:: block == NONE -> start_block()
	:: else
	fi
}

inline emit()
{
	if
	:: used == RECORDS -> finish_block()
	:: else
	fi;
	need_block();
	if
	:: kind = EVENT
	:: block != NONE ->
		put(PART, emitted[me], 0);
		finish_block();
		start_block();
		kind = LONG_EVENT
	fi;
	if
	:: block != NONE -> put(kind, emitted[me], 0)
	:: else -> lose()
	fi
}

active [THREADS] proctype thread() provided (!dead)
{
	byte me = _pid, block = NONE, used, sequence, gap_version;
	bool found_full, losing, gap_is_ours;
	mtype kind;

	do
	:: d_step { emitted[me] < EVENTS; begun[me]++ }
		emit();
		d_step { emitted[me]++; kind = 0 }
	:: else -> break
	od;
	finish_block();
	atomic { slots[me].exited = true; news = true }
}

/* ---- The daemon ---- */

typedef Stream {
	byte sequence, offset, gap_number, accounted, parts;
	bool exited
};

inline take_gap(its_number, its_count)
{
	if
#ifndef WITHOUT_GAP_NUMBER
	:: its_number == streams[t].gap_number
#endif
	:: else ->
		streams[t].gap_number = its_number;
		streams[t].accounted = streams[t].accounted + its_count;
		streams[t].parts = 0;
		assert(streams[t].accounted <= begun[t])
	fi
}

#define record blocks[b].records[streams[t].offset]

inline take_record()
{
	if
	:: record.kind == GAP -> take_gap(record.number, record.count)
	:: record.kind == PART -> assert(record.number == streams[t].accounted); streams[t].parts++
	:: else ->
		assert(record.number == streams[t].accounted);
		assert(streams[t].parts == (record.kind == LONG_EVENT));
		streams[t].accounted++;
		streams[t].parts = 0
	fi;
	streams[t].offset++
}

/* Nothing may read these again, and forgetting them saves states. */
inline forget_block()
{
	blocks[b].slot = 0; blocks[b].sequence = 0;
	for (i : 0 .. RECORDS - 1) {
		blocks[b].records[i].kind = 0;
		blocks[b].records[i].number = 0;
		blocks[b].records[i].count = 0
	}
	i = 0
}

inline drain_block()
{
	d_step { found[b] = false; used = blocks[b].used; finished = blocks[b].finished }
	d_step {
		do
		:: streams[t].offset < used -> take_record()
		:: else -> break
		od;
		used = 0
	}
	if
	:: d_step { finished; finished = false; streams[t].sequence++; streams[t].offset = 0 }
#ifdef WITHOUT_CLEARING_STATE_FIRST
		blocks[b].taken = false;
#endif
		d_step { blocks[b].used = 0; blocks[b].finished = false; forget_block() }
#ifndef WITHOUT_CLEARING_STATE_FIRST
		blocks[b].taken = false;
#endif
#ifndef WITHOUT_ANNOUNCING_ROOM
		has_freed = true
#endif
	:: else
	fi
}

/* In the order of their sequence numbers, and no further than one that the search missed. */
inline drain_blocks()
{
	do
	:: d_step {
		b = 0;
		do
		:: b < BLOCKS && !(found[b] && blocks[b].slot == t &&
				   blocks[b].sequence == streams[t].sequence) -> b++
		:: else -> break
		od;
		skip
	}
		if
		:: b < BLOCKS -> drain_block()
		:: else -> break
		fi
	od
}

/* One attempt of reader_take_gap(): the next poll makes the next. */
inline drain_gap()
{
	state = slots[t].gap_state;
	if
	:: state != GAP_EMPTY && (state != GAP_WRITING || dead) &&
#ifdef WITHOUT_GAP_SEQUENCE
	   true ->
#else
	   slots[t].gap_sequence == streams[t].sequence ->
#endif
		number = slots[t].gap_number;
		count = slots[t].gap_count;
		d_step {
			if
			:: slots[t].gap_state == state ->
				slots[t].gap_state = GAP_EMPTY;
				take_gap(number, count)
			:: else
			fi;
			state = 0; number = 0; count = 0
		}
	:: else -> state = 0
	fi
}

inline note_exits()
{
	for (t : 0 .. THREADS - 1) {
		streams[t].exited = slots[t].exited
	}
}

inline drain()
{
#ifndef WITHOUT_NOTING_EXITS_FIRST
	note_exits();
#endif
	for (b : 0 .. BLOCKS - 1) {
		found[b] = blocks[b].taken && blocks[b].used > 0
	}
	for (t : 0 .. THREADS - 1) {
		drain_blocks()
	}
	atomic {
		for (t : 0 .. THREADS - 1) {
			freed[t] = freed[t] || has_freed
		}
		has_freed = false
	}
#ifdef WITHOUT_NOTING_EXITS_FIRST
	note_exits();
#endif
	for (t : 0 .. THREADS - 1) {
		drain_gap();
		assert(!(dead || streams[t].exited) || streams[t].accounted >= emitted[t])
	}
}

active proctype daemon()
{
	Stream streams[THREADS];
	bool found[BLOCKS];
	bool finished, has_freed;
	byte t, b, i, used, state, number, count;

end:	do
	:: d_step { news; news = false }
		drain()
#ifndef LOSSLESS
	/*
	 * A kill during a drain looks the same as threads that do not run until it is over. The
	 * lossless check has no kill, which would be a way out of every deadlock.
	 */
	:: atomic { dead = true; drain() }
		do
		:: dead /* so that the stopped threads do not count as a deadlock */
		od
#endif
	od
}
