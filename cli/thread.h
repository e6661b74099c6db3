/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <pthread.h>
#include <signal.h>

/*
 * Starts a thread that runs on the caller's CPUs and receives no signals. The name, of at most
 * 15 bytes, is for ps and top. Returns 0 or a negative errno.
 */
static inline int weir_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
				    void *arg)
{
	sigset_t all, old;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!error)
		pthread_setname_np(*thread, name);
	return -error;
}
