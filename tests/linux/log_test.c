/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The setting log_to.  Each case has an empty /dev in a mount namespace of its
 * own, where the test itself listens in place of syslogd.
 */

#include "private.h"

#include <sys/socket.h>
#include <sys/un.h>

#define FAULT " in free(): error: chunk is already free (0x"

static int listener;
static char path[PATH_MAX], setting[PATH_MAX + 16];

SCENARIO(free_twice_and_log)
{
	void *block = get(64);

	if (parameter == 1)
		close(STDERR_FILENO);
	if (parameter == 2)
		set_limit(RLIMIT_FSIZE, 16);
	if (parameter == 3 && getegid() == getgid())
		SKIP("the work directory ignores the set-id bits");
	free(hide(block));
	free(hide(block));
}

static void
prepare(void)
{
	struct sockaddr_un address = { AF_UNIX, "/dev/log" };
	char directory[PATH_MAX - 8];

	make_private("/dev");
	make_private("/etc");
	CHECK((listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0)) >= 0);
	CHECK(bind(listener, (void *)&address, sizeof(address)) == 0);
	CHECK(getcwd(directory, sizeof(directory)) != NULL);
	snprintf(path, sizeof(path), "%s/a log", directory);
	snprintf(setting, sizeof(setting), "log_to:%s", path);
}

/* Make the fault.  Unless it closes standard error, it is reported there. */
static void
fault(const char *conf, size_t parameter)
{
	struct run run = { .conf = conf, .parameter = parameter };

	launch(&free_twice_and_log, &run);
	EXPECT(&run, is_abort(run.status));
	EXPECT(&run, said(&run, FAULT) == (parameter != 1));
}

/* How many reports of the fault syslogd has been sent since the last call. */
static size_t
reports_in_syslog(void)
{
	char text[512];
	size_t count = 0;
	ssize_t length;

	while ((length = recv(listener, text, sizeof(text) - 1, 0)) > 0) {
		text[length] = '\0';
		CHECK_MSG(strncmp(text, "<11>", 4) == 0 &&
			strstr(text, "]: ") != NULL &&
			strstr(text, FAULT) != NULL,
		    "%s", text);
		count++;
	}
	return (count);
}

static size_t
reports_in_file(const char *name)
{
	char line[512];
	FILE *file;
	size_t count = 0;

	CHECK((file = fopen(name, "r")) != NULL);
	for (; fgets(line, sizeof(line), file) != NULL; count++)
		CHECK_MSG(strncmp(line, "log_test[", 9) == 0 &&
			strstr(line, FAULT) != NULL,
		    "%s", line);
	fclose(file);
	return (count);
}

TEST(to_syslog, "A daemon's report reaches syslogd, and only when asked")
{
	prepare();
	fault(NULL, 0);
	CHECK(reports_in_syslog() == 0);
	fault("log_to:syslog", 0);
	fault("LOG_TO=SYSLOG", 1);
	CHECK(reports_in_syslog() == 2);

	/* A syslogd that has stopped reading, or has gone, holds nobody up. */
	for (int i = 0; i < 40; i++)
		fault("log_to:syslog", 0);
	close(listener);
	fault("log_to:syslog", 0);
}

TEST(to_file, "Reports are appended to a file that only its owner can read")
{
	struct stat status;

	prepare();
	umask(0);
	fault(setting, 0);
	fault(setting, 1);
	CHECK(reports_in_file(path) == 2 && reports_in_syslog() == 0);
	CHECK(stat(path, &status) == 0 && (status.st_mode & 0777) == 0600);
}

TEST(unfit_file, "What cannot safely go to the file goes to syslogd")
{
	prepare();
	CHECK(close(creat("other", 0600)) == 0);

	CHECK(symlink("other", path) == 0);
	fault(setting, 0);
	CHECK(unlink(path) == 0 && link("other", path) == 0);
	fault(setting, 0);
	CHECK(unlink(path) == 0 && mkfifo(path, 0600) == 0);
	fault(setting, 0);
	CHECK(unlink(path) == 0);
	fault(setting, 2);
	fault("log_to:/etc/absent/log", 0);

	CHECK(reports_in_syslog() == 5);
	CHECK(reports_in_file("other") == 0 && reports_in_file(path) == 0);
}

TEST(set_id, "A set-id program opens no file, and heeds only the link")
{
	prepare();
	become_set_id();
	fault("log_to:syslog", 3);
	fault(setting, 3);
	CHECK(reports_in_syslog() == 0);
	CHECK(symlink(setting, "/etc/malloc.conf") == 0);
	fault(NULL, 3);
	CHECK(reports_in_syslog() == 1 && access(path, F_OK) != 0);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
