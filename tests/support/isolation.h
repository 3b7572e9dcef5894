/* Namespaces and other users. Each function skips the test where the machine does not allow it. */
#pragma once

#include "tests/support/child.h"

/* Ids that no account has. AS(ALICE) goes in front of a command. */
#define ALICE 61001
#define BOB 61002
#define CAROL 61003
#define AS(uid) "setpriv --clear-groups --regid " G_STRINGIFY(uid) " --reuid " G_STRINGIFY(uid) " "

/* In front of a command, makes it pid 1 of new user, pid and mount namespaces. */
#define IN_CONTAINER "unshare -Urpf --kill-child --mount-proc "

void require_containers(void);
/* From here on, what the test mounts is seen by it and its commands alone. */
void enter_private_mounts(void);
/* Lets other users into the test's folder, and run tracectl, puppet, busy and switcher. */
void admit_other_users(void);
/* For a limit on memory, which a sanitizer's own mappings would exceed. */
void skip_if_sanitized(void);
