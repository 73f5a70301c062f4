/* What Linux says about this process.  Reading it leaves the heap alone. */

#include <sys/mman.h>

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline size_t
figure_in(const char *path, const char *name)
{
	char text[4096];
	const char *line;
	ssize_t length;
	int fd;

	if ((fd = open(path, O_RDONLY)) < 0 ||
	    (length = read(fd, text, sizeof(text) - 1)) < 0)
		err(1, "%s", path);
	close(fd);
	text[length] = '\0';
	if ((line = strstr(text, name)) == NULL)
		errx(1, "no %s in %s", name, path);
	return (strtoul(line + strlen(name), NULL, 10) * 1024);
}

/* A total over all mappings, such as "Rss:", in bytes. */
static inline size_t
memory_figure(const char *name)
{
	return (figure_in("/proc/self/smaps_rollup", name));
}

/* Such as "VmHWM:", the peak RSS, in bytes. */
static inline size_t
status_figure(const char *name)
{
	return (figure_in("/proc/self/status", name));
}

static inline size_t
count_mappings(void)
{
	char text[4096];
	size_t lines = 0;
	ssize_t length;
	int fd;

	if ((fd = open("/proc/self/maps", O_RDONLY)) < 0)
		err(1, "/proc/self/maps");
	while ((length = read(fd, text, sizeof(text))) > 0)
		while (length-- > 0)
			lines += text[length] == '\n';
	close(fd);
	return (lines);
}

/* Resident, zeroed memory that is no part of the heap. */
static inline void *
map_table(size_t size)
{
	void *table = mmap(NULL, size, PROT_READ | PROT_WRITE,
	    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (table == MAP_FAILED)
		err(1, "mmap");
	return (table);
}
