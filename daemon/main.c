#include <errno.h>
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/closer.h"
#include "daemon/daemon.h"
#include "daemon/listen.h"
#include "daemon/log.h"
#include "daemon/manager.h"
#include "shm/socket.h"

enum {
	EXIT_USAGE = 2,
	GO_ON = -1
};

struct arguments {
	bool is_private, use_io_uring;
	const char *clock;
	int ready_fd;
};

static const char usage[] =
	"Usage: tracedd [OPTIONS]\n"
	"\n"
	"Collects the events of programs that link libtracedd, for tracectl to record.\n"
	"Runs in the foreground, with its sockets in $TRACEDD_DIR, or else /run/tracedd.\n"
	"\n"
	"  --clock counter|boottime  what programs stamp events with\n"
	"                            (default: the cycle counter if the kernel trusts it)\n"
	"  --no-io-uring             write files with plain writes\n"
	"  --ready-fd N              write a byte to descriptor N once listening\n"
	"  --private                 serve one 'tracectl record', then clean up and exit\n"
	"  -h, --help\n"
	"  --version\n";

static int bad_usage(const char *what, const char *value)
{
	log_message(LOG_ERR, "%s '%s'; see tracedd --help", what, value);
	return EXIT_USAGE;
}

static int parse_argv(int argc, char **argv, struct arguments *ret)
{
	static const struct option options[] = {
		{ "clock", required_argument, nullptr, 'c' },
		{ "no-io-uring", no_argument, nullptr, 'u' },
		{ "ready-fd", required_argument, nullptr, 'r' },
		{ "private", no_argument, nullptr, 'p' },
		{ "help", no_argument, nullptr, 'h' },
		{ "version", no_argument, nullptr, 'v' },
		{ nullptr, 0, nullptr, 0 },
	};
	gint64 fd;

	*ret = (struct arguments){ .use_io_uring = true, .ready_fd = -1 };
	for (int option; (option = getopt_long(argc, argv, ":h", options, nullptr)) != -1;) {
		switch (option) {
		case 'c':
			if (!g_str_equal(optarg, "counter") && !g_str_equal(optarg, "boottime"))
				return bad_usage("--clock takes counter or boottime, not", optarg);
			ret->clock = optarg;
			break;
		case 'u':
			ret->use_io_uring = false;
			break;
		case 'r':
			if (!g_ascii_string_to_signed(optarg, 10, 0, INT_MAX, &fd, nullptr))
				return bad_usage("--ready-fd takes a descriptor's number, not",
						 optarg);
			ret->ready_fd = (int)fd;
			break;
		case 'p':
			ret->is_private = true;
			break;
		case 'h':
			return fputs(usage, stdout) < 0;
		case 'v':
			return puts("tracedd " TRACEDD_VERSION) < 0;
		default:
			return bad_usage(option == ':' ? "a value must follow" : "unknown option",
					 argv[optind - 1]);
		}
	}
	return optind < argc ? bad_usage("unexpected argument", argv[optind]) : GO_ON;
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *daemon)
{
	(void)source, (void)info;
	daemon_shut_down(daemon);
	return 0;
}

static int watch_signals(struct daemon *daemon)
{
	static const int endings[] = { SIGTERM, SIGINT, SIGHUP };
	sigset_t blocked;
	int r = 0;

	/* A failed write says the same, and ends only its own session. */
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	/* A private daemon writes to its parent's terminal from another process group. */
	(void)signal(SIGTTOU, SIG_IGN);

	sigemptyset(&blocked);
	for (size_t i = 0; i < G_N_ELEMENTS(endings) && r >= 0; i++) {
		struct sigaction action;

		/* As under nohup. */
		if (endings[i] == SIGHUP && sigaction(SIGHUP, nullptr, &action) == 0 &&
		    action.sa_handler == SIG_IGN)
			continue;
		sigaddset(&blocked, endings[i]);
		(void)sigprocmask(SIG_BLOCK, &blocked, nullptr);
		r = sd_event_add_signal(daemon->event, nullptr, endings[i], on_signal, daemon);
	}
	if (daemon->is_private)
		(void)prctl(PR_SET_PDEATHSIG, SIGTERM);
	return r;
}

static void tune_process(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &files);
	}
	socket_discard_with(close_aside);
	/* Pages that go back at every free() fault in again at every drain; see on_tidy(). */
	(void)mallopt(M_TRIM_THRESHOLD, 256 * 1024 * 1024);
	(void)mallopt(M_MMAP_THRESHOLD, 32 * 1024 * 1024);
}

static int serve(struct daemon *daemon, const struct arguments *arguments, struct folder *folder)
{
	int r = watch_signals(daemon);

	if (r >= 0 && listen_open(daemon, folder) < 0)
		return EXIT_FAILURE;
	if (r >= 0)
		r = daemon_setup(daemon, arguments->use_io_uring);

	if (r >= 0) {
		manager_start(daemon);
		log_message(LOG_INFO, "listening in %s", folder->path);
		if (arguments->ready_fd >= 0) {
			(void)!write(arguments->ready_fd, "\n", 1);
			close(arguments->ready_fd);
		}
		r = sd_event_loop(daemon->event);
	}
	if (r < 0)
		log_message(LOG_ERR, "cannot run the event loop: %s", g_strerror(-r));
	return r == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	static struct daemon daemon = {
		.clients.fd = -1, .control.fd = -1, .spare_fd = -1, .saved_fd = -1
	};
	struct folder folder = { socket_folder(), -1 };
	struct arguments arguments;
	int status = parse_argv(argc, argv, &arguments), r;

	if (status != GO_ON)
		return status;

	log_setup(arguments.is_private ? LOG_WARNING : LOG_INFO);
	tune_process();
	daemon.is_private = arguments.is_private;
	daemon.check_counter = !arguments.clock;
	daemon.use_counter = arguments.clock ? g_str_equal(arguments.clock, "counter")
					     : timebase_counter_is_trusted();

	r = sd_event_default(&daemon.event);
	if (r < 0) {
		log_message(LOG_ERR, "cannot make an event loop: %s", g_strerror(-r));
		return EXIT_FAILURE;
	}

	status = serve(&daemon, &arguments, &folder);
	daemon_free(&daemon);
	listen_close(&daemon, &folder);
	sd_event_unref(daemon.event);
	return status;
}
