/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded into a program, this causes the fault that $WEIR_FAULT names:
 *
 *   write, fsync, rename   kill -9 at that step of saving a configuration
 *   disk                   fsync waits for as long as the file $WEIR_FAULT_FILE exists
 *   eal-option             EAL exits as that of DPDK 25.11 does on a bad option
 *   eal-driver             EAL exits after it has read its options, as a driver may
 *   leak                   one mbuf is missing from its pool
 *   rtnl                   while the file $WEIR_FAULT_FILE exists, calls that need the
 *                          kernel's RTNL lock wait, as if another process held it
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/sockios.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define ORIGINAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

struct rte_mempool;
unsigned rte_mempool_in_use_count(const struct rte_mempool *pool);
int rte_eal_init(int argc, char **argv);

static bool is_wanted(const char *fault)
{
	const char *wanted = getenv("WEIR_FAULT");

	return wanted && strcmp(wanted, fault) == 0;
}

size_t fwrite(const void *items, size_t size, size_t n, FILE *file)
{
	if (is_wanted("write") && fileno(file) > STDERR_FILENO &&
	    memmem(items, size * n, "stage add", strlen("stage add"))) {
		ORIGINAL(fwrite)(items, size, n / 2, file);
		fflush(file);
		raise(SIGKILL);
	}
	return ORIGINAL(fwrite)(items, size, n, file);
}

int fsync(int fd)
{
	const char *hold = getenv("WEIR_FAULT_FILE");

	if (is_wanted("fsync"))
		raise(SIGKILL);
	while (is_wanted("disk") && hold && !access(hold, F_OK))
		usleep(10000);
	return ORIGINAL(fsync)(fd);
}

int rename(const char *from, const char *to)
{
	const int ret = ORIGINAL(rename)(from, to);

	if (is_wanted("rename"))
		raise(SIGKILL);
	return ret;
}

unsigned rte_mempool_in_use_count(const struct rte_mempool *pool)
{
	return ORIGINAL(rte_mempool_in_use_count)(pool) + is_wanted("leak");
}

int rte_eal_init(int argc, char **argv)
{
	if (is_wanted("eal-option")) {
		fputs("ARGPARSE: unknown argument\n", stderr);
		exit(-EINVAL);
	}
	const int ret = ORIGINAL(rte_eal_init)(argc, argv);

	if (is_wanted("eal-driver"))
		exit(-EINVAL);
	return ret;
}

static void wait_for_rtnl(void)
{
	const char *path = getenv("WEIR_FAULT_FILE");

	while (is_wanted("rtnl") && path && !access(path, F_OK))
		usleep(1000);
}

static void wait_if_netlink(int fd)
{
	int domain = 0;

	if (!getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){ sizeof(domain) }) &&
	    domain == AF_NETLINK)
		wait_for_rtnl();
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;

	va_start(args, request);
	void *argument = va_arg(args, void *);

	va_end(args);
	if (request == SIOCETHTOOL || request == SIOCSIFFLAGS)
		wait_for_rtnl();
	return ORIGINAL(ioctl)(fd, request, argument);
}

ssize_t send(int fd, const void *data, size_t size, int flags)
{
	wait_if_netlink(fd);
	return ORIGINAL(send)(fd, data, size, flags);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	wait_if_netlink(fd);
	return ORIGINAL(sendmsg)(fd, message, flags);
}
