/* For `record --functions`: tells the command's processes what their functions are called. */
#pragma once

struct function_server;

/* Listens in the private `folder`, on a thread of its own. Says why and returns nullptr if it
 * cannot.
 */
struct function_server *function_server_start(const char *folder);
const char *function_server_path(const struct function_server *server);
/* Frees it, and returns whether any process has asked, as each does at its first call. */
bool function_server_stop(struct function_server *server);
