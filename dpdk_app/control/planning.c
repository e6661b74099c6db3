/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/control/planning.h"

#include "cli/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct weir_planning {
	struct weir_engine *engine;
	pthread_t thread;
	atomic_bool stop;
};

static void *plan(void *arg)
{
	struct weir_planning *planning = arg;

	while (!planning->stop)
		nanosleep(&(struct timespec){ .tv_nsec = (long)weir_engine_plan(planning->engine) },
			  NULL);
	return NULL;
}

int weir_planning_start(struct weir_engine *engine, struct weir_planning **result,
			struct weir_err *err)
{
	struct weir_planning *planning = calloc(1, sizeof(*planning));
	int status;

	if (!planning)
		return weir_fail(err, -ENOMEM, "out of memory");
	planning->engine = engine;
	status = weir_thread_start(&planning->thread, "weir-triage", plan, planning);
	if (status) {
		free(planning);
		return weir_fail(err, status, "cannot start triage: %s", strerror(-status));
	}
	*result = planning;
	return 0;
}

void weir_planning_stop(struct weir_planning *planning)
{
	if (!planning)
		return;
	planning->stop = true;
	pthread_join(planning->thread, NULL);
	free(planning);
}
