#include "tests/support/isolation.h"

#include <sched.h>
#include <sys/mount.h>

void require_containers(void)
{
	if (shell(IN_CONTAINER "true").status != 0)
		skip_test("user and pid namespaces are not allowed here");
}

void enter_private_mounts(void)
{
	if (unshare(CLONE_NEWNS) < 0 ||
	    mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) < 0)
		skip_test("it takes root and a mount namespace");
}

void admit_other_users(void)
{
	const char *copies = formatted("%s/copies", g_getenv("TEST_SCRATCH"));

	if (shell(AS(ALICE) "true").status != 0)
		skip_test("it takes root to act as other users");

	/* The build folder may be closed to them. */
	shell_ok("mkdir '%s' && cd '" TEST_BUILD "' && cp -L bin/tracectl lib/libtracedd.so.0"
		 " tests/programs/puppet tests/programs/busy tests/programs/switcher '%s'",
		 copies, copies);
	shell_ok("chmod -R a+rX \"$TEST_SCRATCH\" && chmod 1777 .");
	g_setenv("PATH", formatted("%s:%s", copies, g_getenv("PATH")), true);
	g_setenv("LD_LIBRARY_PATH", copies, true);
}

void skip_if_sanitized(void)
{
	if (strstr(TEST_CFLAGS, "-fsanitize"))
		skip_test("a sanitizer needs more memory than the limit allows");
}
