/*
 * A program that records every call is in a hook for much of its time. A handler that ran there
 * would lose its calls, and one that left by siglongjmp() would leave an event half written. So a
 * signal that arrives in a hook is sent again, and stays blocked until the hook ends.
 */
#pragma once

/* Lets the signals through that this thread has put off. */
void signals_release(void);
