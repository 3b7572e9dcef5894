/* Finds programs that started before the daemon, or outlived one, and hands their regions over. */
#pragma once

/* Looks only where the user's own rights reach, and says nothing if it fails. */
void finder_run(const char *folder);
