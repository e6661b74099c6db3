/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Standard output and standard error for a program that must not wait for their readers.
 *
 * What is printed is cut into records: a line on stderr, and everything up to an fflush() on
 * stdout. Records join a queue, from which a thread writes them. When the reader falls too far
 * behind, the oldest are skipped whole, and a message gives their number once it reads again.
 * The descriptors stay blocking, since other processes may share them.
 *
 * Without weir_output_start(), stdio works as usual and the other functions do nothing.
 */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Replaces `stdout` and `stderr`, for libraries too. Call it once, before any thread starts. */
int weir_output_start(struct weir_err *err);

/* Moves the writing threads to the CPUs that the caller may run on. */
void weir_output_share_affinity(void);

/*
 * For the end of a run: these wait up to a second for the queue, and skip what is left.
 * The first returns 0, -EAGAIN if the reader did not take everything, or the first write error.
 */
int weir_output_drain_stdout(void);
void weir_output_drain_stderr(void);

/* The records skipped so far, on both streams. Any thread may call it. */
uint64_t weir_output_skipped(void);
