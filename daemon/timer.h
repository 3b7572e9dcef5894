/* Timers that fire once each time they are armed. */
#pragma once

#include <systemd/sd-event.h>

#include "shm/clock.h"

static inline uint64_t timer_now(void)
{
	return clock_ns(CLOCK_MONOTONIC) / NS_PER_US;
}

static inline int timer_add(sd_event *event, sd_event_source **ret, sd_event_time_handler_t handler,
			    void *userdata)
{
	/* An accuracy of 0 would mean 250 ms. */
	int r = sd_event_add_time(event, ret, CLOCK_MONOTONIC, 0, 1, handler, userdata);

	return r < 0 ? r : sd_event_source_set_enabled(*ret, SD_EVENT_OFF);
}

static inline void timer_arm(sd_event_source *timer, uint64_t delay_us)
{
	(void)sd_event_source_set_time(timer, timer_now() + delay_us);
	(void)sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}
