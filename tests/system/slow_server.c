/* SPDX-License-Identifier: BSD-3-Clause */
/* Preloaded into a UDP server, this has it send $WEIR_ANSWERS datagrams a second on any CPU. */
#include "core/base/util.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

/* A server that was kept from its CPU may catch up by this much. */
#define SLACK_NS (5 * WEIR_NS_PER_MS)

static void wait_for_turn(void)
{
	static uint64_t turn_ns;
	const char *answers = getenv("WEIR_ANSWERS");
	struct timespec now;

	if (!answers)
		return;
	clock_gettime(CLOCK_MONOTONIC, &now);
	turn_ns = WEIR_MAX(turn_ns, now.tv_sec * WEIR_NS_PER_S + now.tv_nsec - SLACK_NS) +
		  WEIR_NS_PER_S / strtoul(answers, NULL, 10);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
			&(struct timespec){ turn_ns / WEIR_NS_PER_S, turn_ns % WEIR_NS_PER_S },
			NULL);
}

ssize_t sendto(int fd, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG to,
	       socklen_t to_size)
{
	wait_for_turn();
	return ((__typeof__(&sendto))dlsym(RTLD_NEXT, "sendto"))(fd, data, size, flags, to,
								 to_size);
}
