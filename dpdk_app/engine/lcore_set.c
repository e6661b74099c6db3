/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/lcore_set.h"

#include "dpdk_app/engine/memory.h"

#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_pause.h>
#include <time.h>

/* An lcore that takes longer to end a round is stuck in a driver, or stopped. */
#define ANSWER_TIMEOUT_NS (2 * WEIR_NS_PER_S)
#define SPIN_NS (20 * WEIR_NS_PER_US)

/* An lcore waits this long for the others to pause. Then it runs a round, and tries again. */
#define PAUSE_WAIT_NS (200 * WEIR_NS_PER_US)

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

static bool add_lcore(struct weir_lcore_set *set, struct weir_datapath *datapath, unsigned id)
{
	const struct weir_allocator *allocator = weir_lcore_allocator(id);
	struct weir_lcore *lcore = weir_alloc(allocator, sizeof(*lcore));

	if (!lcore)
		return false;
	lcore->index = set->n;
	set->lcores[set->n++] = lcore;
	lcore->id = lcore->live.lcore = lcore->snapshot.lcore = id;
	lcore->allocator = allocator;
	lcore->datapath = datapath;
	lcore->shares_cpu = datapath->params.mode == WEIR_ENGINE_LIVE && shares_cpu(id);
	rte_rcu_qsbr_thread_register(datapath->rcu.qsbr, id);
	for (unsigned i = 0; i < WEIR_FLOW_ORDERS; i++) {
		lcore->flows[i].exact = datapath->params.exact_flows;
		lcore->flows[i].sketch = weir_alloc(allocator, sizeof(struct weir_sketch));
		lcore->flow_copies[i] = weir_alloc(allocator, sizeof(struct weir_sketch));
		if (!lcore->flows[i].sketch || !lcore->flow_copies[i])
			return false;
	}
	lcore->follower = weir_follower_create(allocator, datapath->params.seed + id);
	lcore->verdicts = weir_alloc(allocator, sizeof(*lcore->verdicts));
	return lcore->follower && lcore->verdicts;
}

int weir_lcore_set_init(struct weir_lcore_set *set, struct weir_datapath *datapath,
			struct weir_err *err)
{
	const bool stepped = datapath->params.mode == WEIR_ENGINE_STEPPED;
	const unsigned n = stepped ? 1 : rte_lcore_count() - 1;
	unsigned id = -1;

	if (!n)
		return weir_fail(err, -EINVAL, "there is no worker lcore: give EAL two or more");
	while (set->n < n) {
		id = stepped ? rte_get_main_lcore() : rte_get_next_lcore(id, true, false);
		if (!add_lcore(set, datapath, id))
			return weir_fail(err, -ENOMEM, "out of memory");
	}
	return 0;
}

void weir_lcore_set_release(struct weir_lcore_set *set)
{
	for (unsigned i = 0; i < set->n; i++) {
		struct weir_lcore *lcore = set->lcores[i];

		for (unsigned k = 0; k < WEIR_FLOW_ORDERS; k++) {
			weir_free(lcore->allocator, lcore->flows[k].sketch);
			weir_free(lcore->allocator, lcore->flow_copies[k]);
		}
		weir_free(lcore->allocator, lcore->follower);
		weir_free(lcore->allocator, lcore->verdicts);
		weir_free(lcore->allocator, lcore->nodes);
		weir_free(lcore->allocator, lcore);
	}
}

void weir_lcore_set_start(struct weir_lcore_set *set)
{
	for (unsigned i = 0; i < set->n; i++) {
		struct weir_lcore *lcore = set->lcores[i];

		atomic_store(&lcore->stop, false);
		atomic_fetch_add(&lcore->rounds, 1); /* releases to weir_lcore_main */
		rte_eal_remote_launch(weir_lcore_main, lcore, lcore->id);
	}
	set->running = true;
}

void weir_lcore_set_stop(struct weir_lcore_set *set)
{
	if (!set->running)
		return;
	for (unsigned i = 0; i < set->n; i++)
		atomic_store(&set->lcores[i]->stop, true);
	rte_eal_mp_wait_lcore();
	/* EAL has ordered this already, but where ThreadSanitizer cannot see it. */
	for (unsigned i = 0; i < set->n; i++)
		atomic_fetch_add(&set->lcores[i]->rounds, 1);
	set->running = false;
}

uint64_t weir_lcore_set_now_ns(const struct weir_lcore_set *set)
{
	const struct weir_lcore *first = set->lcores[0];

	return first->datapath->params.mode == WEIR_ENGINE_STEPPED ? first->now_ns
								   : weir_lcore_clock_ns();
}

/* Every access to call_state has its partner in lcore.c. */
static void post(struct weir_lcore_set *set, struct weir_lcore *lcore, weir_call_fn *call,
		 void *arg)
{
	if (set->running) {
		lcore->call = call;
		lcore->call_arg = arg;
		atomic_store(&lcore->call_state, WEIR_CALL_PENDING);
		return;
	}
	weir_lcore_refresh(lcore);
	while (!call(lcore, arg))
		;
}

/* False if may_give_up is set and the call had to be withdrawn. */
static bool await_answer(struct weir_lcore *lcore, uint64_t since_ns, bool may_give_up)
{
	for (;;) {
		const uint64_t waited_ns = weir_lcore_clock_ns() - since_ns;
		const uint64_t rounds = atomic_load(&lcore->rounds);
		int state = atomic_load(&lcore->call_state);

		if (state == WEIR_CALL_IDLE)
			return true;
		/* Once it is known to be stuck, further calls do not wait for it. */
		if (may_give_up && state == WEIR_CALL_PENDING &&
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

const struct weir_lcore *weir_lcore_set_ask(struct weir_lcore_set *set, weir_call_fn *call)
{
	const uint64_t since_ns = weir_lcore_clock_ns();
	const struct weir_lcore *stalled = NULL;

	for (unsigned i = 0; i < set->n; i++)
		post(set, set->lcores[i], call, NULL);
	for (unsigned i = 0; i < set->n; i++) {
		struct weir_lcore *lcore = set->lcores[i];

		lcore->snapshot.stalled = !await_answer(lcore, since_ns, true);
		if (lcore->snapshot.stalled)
			stalled = lcore;
	}
	return stalled;
}

static bool do_nothing(struct weir_lcore *lcore, void *arg)
{
	return true;
}

int weir_lcore_set_check(struct weir_lcore_set *set, struct weir_err *err)
{
	const struct weir_lcore *stalled = weir_lcore_set_ask(set, do_nothing);

	return stalled ? weir_fail(err, -EBUSY, "lcore %u does not answer, so nothing was changed",
				   stalled->id)
		       : 0;
}

void weir_lcore_set_call(struct weir_lcore_set *set, const bool *chosen, weir_call_fn *call,
			 void *arg)
{
	const uint64_t since_ns = weir_lcore_clock_ns();

	for (unsigned i = 0; i < set->n; i++)
		if (chosen[i])
			post(set, set->lcores[i], call, arg);
	for (unsigned i = 0; i < set->n; i++)
		if (chosen[i])
			await_answer(set->lcores[i], since_ns, false);
}

struct pause {
	_Atomic unsigned
		n_missing; /* lcores that are not waiting; it stays at 0 once it gets there */
	atomic_bool over;
	void (*run)(void *arg);
	void *arg;
};

static bool join_pause(struct weir_lcore *lcore, void *arg)
{
	const uint64_t until_ns = weir_lcore_clock_ns() + PAUSE_WAIT_NS;
	struct pause *pause = arg;

	if (atomic_fetch_sub(&pause->n_missing, 1) == 1) {
		pause->run(pause->arg);
		atomic_store(&pause->over, true);
	}
	while (!atomic_load(&pause->over)) {
		unsigned n_missing = atomic_load(&pause->n_missing);

		/* If the last one arrives just now, the exchange fails and this one stays. */
		if (n_missing && weir_lcore_clock_ns() > until_ns &&
		    atomic_compare_exchange_strong(&pause->n_missing, &n_missing, n_missing + 1))
			return false;
		if (lcore->shares_cpu)
			weir_lcore_give_way(lcore);
		else
			rte_pause();
	}
	return true;
}

void weir_lcore_set_pause(struct weir_lcore_set *set, const bool *chosen, void (*run)(void *arg),
			  void *arg)
{
	struct pause pause = { .run = run, .arg = arg };

	for (unsigned i = 0; set->running && i < set->n; i++)
		pause.n_missing += chosen[i];
	if (pause.n_missing)
		weir_lcore_set_call(set, chosen, join_pause, &pause);
	else
		run(arg);
}
