/* The packages of `make deb`. `make check-deb` builds them and runs this. */
#include "tests/support/guest.h"
#include "tests/support/install.h"

#define PACKAGES "'" TEST_BUILD "'/deb/"
#define INSTALL                                                                            \
	"dpkg --install " PACKAGES "tracedd_*.deb " PACKAGES "libtracedd0_*.deb " PACKAGES \
	"libtracedd-dev_*.deb"

TEST(lintian_accepts_them)
{
	require_tool("lintian");
	shell_ok("lintian --fail-on error,warning " PACKAGES "*.changes >&2");
}

TEST(they_install_record_upgrade_and_purge)
{
	enter_guest();
	shell_ok(INSTALL);
	shell_ok("getent group tracedd && systemctl is-enabled tracedd.socket");

	build_with_cmake("");
	shell_ok("cc -pthread basics.c $(pkg-config --cflags --libs tracedd)");
	assert_lacks(shell_ok("readelf -d a.out").out, "PATH");
	assert_records_basics("tracectl", "./a.out");

	shell_ok("systemctl enable --now tracedd-session@default && tracectl set -c '*,-hidden'");
	shell_ok("./a.out && cmake/shared && cmake/static");
	ck_assert_str_eq(ask_status(".sessions[].events"), "42");

	shell_ok(INSTALL);
	ck_assert_str_eq(ask_status(".sessions[] | [.state, .restart.count]"), "[\"running\",1]");

	shell_ok("systemctl disable tracedd-session@default");
	shell_ok("dpkg --purge tracedd libtracedd-dev libtracedd0");
	ck_assert_str_eq(shell("systemctl is-active tracedd.socket tracedd.service").out,
			 "inactive\ninactive\n");
	ck_assert_str_eq(shell_ok("find /etc/systemd /usr/lib/systemd -name 'tracedd*'").out, "");
}
