/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/crew.h"

#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_pause.h>
#include <stdlib.h>
#include <time.h>

/* An lcore that takes longer to end a round is stuck in a driver, or stopped. */
#define ANSWER_TIMEOUT_NS (2 * WEIR_NS_PER_S)
#define SPIN_NS (20 * WEIR_NS_PER_US)

static bool shares_cpu(unsigned id)
{
	const rte_cpuset_t own = rte_lcore_cpuset(id);
	unsigned other;

	RTE_LCORE_FOREACH_WORKER(other) {
		rte_cpuset_t common = rte_lcore_cpuset(other);

		CPU_AND(&common, &common, &own);
		if (other != id && CPU_COUNT(&common))
			return true;
	}
	return false;
}

static bool init_lcore(struct weir_lcore *lcore, unsigned id,
		       const struct weir_engine_params *params)
{
	lcore->id = lcore->live.lcore = lcore->snapshot.lcore = id;
	lcore->wire = params->wire;
	lcore->idle_sleep_ns = params->idle_sleep_ns;
	lcore->shares_cpu = params->mode == WEIR_ENGINE_LIVE && shares_cpu(id);
	for (unsigned i = 0; i < WEIR_FLOW_ORDERS; i++) {
		lcore->flows[i].exact = params->exact_flows;
		lcore->flows[i].sketch = calloc(1, sizeof(struct weir_sketch));
		lcore->flow_copies[i] = calloc(1, sizeof(struct weir_sketch));
		if (!lcore->flows[i].sketch || !lcore->flow_copies[i])
			return false;
	}
	return true;
}

int weir_crew_init(struct weir_crew *crew, const struct weir_engine_params *params,
		   struct weir_err *err)
{
	const bool stepped = params->mode == WEIR_ENGINE_STEPPED;
	const unsigned n = stepped ? 1 : rte_lcore_count() - 1;
	unsigned id = -1;

	if (!n)
		return weir_fail(err, -EINVAL, "there is no worker lcore: give EAL two or more");
	crew->lcores = aligned_alloc(RTE_CACHE_LINE_SIZE, n * sizeof(*crew->lcores));
	if (!crew->lcores)
		return weir_fail(err, -ENOMEM, "out of memory");
	memset(crew->lcores, 0, n * sizeof(*crew->lcores));
	crew->n = n;
	for (unsigned i = 0; i < n; i++) {
		id = stepped ? rte_get_main_lcore() : rte_get_next_lcore(id, true, false);
		if (!init_lcore(&crew->lcores[i], id, params))
			return weir_fail(err, -ENOMEM, "out of memory");
	}
	return 0;
}

void weir_crew_release(struct weir_crew *crew)
{
	for (unsigned i = 0; i < crew->n; i++) {
		for (unsigned k = 0; k < WEIR_FLOW_ORDERS; k++) {
			free(crew->lcores[i].flows[k].sketch);
			free(crew->lcores[i].flow_copies[k]);
		}
	}
	free(crew->lcores);
}

void weir_crew_start(struct weir_crew *crew)
{
	for (unsigned i = 0; i < crew->n; i++) {
		struct weir_lcore *lcore = &crew->lcores[i];

		atomic_store(&lcore->stop, false);
		atomic_fetch_add(&lcore->rounds, 1); /* releases to weir_lcore_main */
		rte_eal_remote_launch(weir_lcore_main, lcore, lcore->id);
	}
	crew->running = true;
}

void weir_crew_stop(struct weir_crew *crew)
{
	if (!crew->running)
		return;
	for (unsigned i = 0; i < crew->n; i++)
		atomic_store(&crew->lcores[i].stop, true);
	rte_eal_mp_wait_lcore();
	/* EAL has ordered this already, but where ThreadSanitizer cannot see it. */
	for (unsigned i = 0; i < crew->n; i++)
		atomic_fetch_add(&crew->lcores[i].rounds, 1);
	crew->running = false;
}

/* Every access to call_state has its partner in lcore.c. */
static bool await_answer(struct weir_lcore *lcore, uint64_t since_ns)
{
	for (;;) {
		const uint64_t waited_ns = weir_lcore_clock_ns() - since_ns;
		const uint64_t rounds = atomic_load(&lcore->rounds);
		int state = atomic_load(&lcore->call_state);

		if (state == WEIR_CALL_IDLE || state == WEIR_CALL_PAUSED)
			return true;
		/* Once it is known to be stuck, further calls do not wait for it. */
		if (state == WEIR_CALL_PENDING &&
		    (waited_ns > ANSWER_TIMEOUT_NS || lcore->stalled_at == rounds + 1) &&
		    atomic_compare_exchange_strong(&lcore->call_state, &state, WEIR_CALL_IDLE)) {
			lcore->stalled_at = rounds + 1;
			return false;
		}
		if (waited_ns < SPIN_NS)
			rte_pause();
		else
			nanosleep(&(struct timespec){ .tv_nsec = SPIN_NS }, NULL);
	}
}

const struct weir_lcore *weir_crew_call(struct weir_crew *crew, enum weir_call call)
{
	const struct weir_lcore *stalled = NULL;
	uint64_t since_ns;

	if (!crew->running) {
		for (unsigned i = 0; i < crew->n; i++)
			weir_lcore_serve(&crew->lcores[i], call);
		return NULL;
	}
	/* In two steps, so that none answers before all can see that a call is out. */
	for (unsigned i = 0; i < crew->n; i++) {
		crew->lcores[i].call = call;
		atomic_store(&crew->lcores[i].call_state, WEIR_CALL_ARMED);
	}
	for (unsigned i = 0; i < crew->n; i++)
		atomic_store(&crew->lcores[i].call_state, WEIR_CALL_PENDING);

	since_ns = weir_lcore_clock_ns();
	for (unsigned i = 0; i < crew->n; i++) {
		struct weir_lcore *lcore = &crew->lcores[i];

		lcore->snapshot.stalled = !await_answer(lcore, since_ns);
		if (lcore->snapshot.stalled)
			stalled = lcore;
	}
	return stalled;
}

static int call_all(struct weir_crew *crew, enum weir_call call, struct weir_err *err)
{
	const struct weir_lcore *stalled = weir_crew_call(crew, call);

	if (!stalled)
		return 0;
	weir_crew_resume(crew);
	return weir_fail(err, -EBUSY, "lcore %u does not answer, so nothing was changed",
			 stalled->id);
}

int weir_crew_check(struct weir_crew *crew, struct weir_err *err)
{
	return call_all(crew, WEIR_CALL_NOTHING, err);
}

int weir_crew_pause(struct weir_crew *crew, struct weir_err *err)
{
	return call_all(crew, WEIR_CALL_PAUSE, err);
}

void weir_crew_resume(struct weir_crew *crew)
{
	for (unsigned i = 0; i < crew->n; i++)
		atomic_store(&crew->lcores[i].call_state, WEIR_CALL_IDLE);
}
