/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/lcore.h"

#include "dpdk_app/engine/node.h"

#include <rte_cycles.h>
#include <sched.h>
#include <sys/prctl.h>
#include <time.h>

/* An lcore that may sleep polls this long after its last packet, since more tend to follow. */
#define LINGER_NS (100 * WEIR_NS_PER_US)
/* Waking takes about this long, so a nearer event is awaited by polling. */
#define WAKE_NS (30 * WEIR_NS_PER_US)

/* A yield that takes this long went to a busy program, and yields are then avoided for a while. */
#define SLOW_YIELD_NS WEIR_NS_PER_MS
#define AVOID_YIELD_NS (100 * WEIR_NS_PER_MS)
#define NAP_NS (10 * WEIR_NS_PER_US)

#define CLOCK_SHIFT 32

static uint64_t clock_scale(void)
{
	return (WEIR_NS_PER_S << CLOCK_SHIFT) / rte_get_tsc_hz();
}

static uint64_t read_clock_ns(uint64_t scale)
{
	return (uint64_t)((unsigned __int128)rte_rdtsc() * scale >> CLOCK_SHIFT);
}

uint64_t weir_lcore_clock_ns(void)
{
	return read_clock_ns(clock_scale());
}

uint64_t weir_lcore_round(struct weir_lcore *lcore, uint64_t now_ns)
{
	uint64_t next_ns = WEIR_NEVER;

	lcore->elapsed_ns = now_ns - lcore->now_ns;
	lcore->live.total_ns += lcore->elapsed_ns;
	lcore->live.busy_ns += lcore->moved ? lcore->elapsed_ns : 0;
	lcore->now_ns = now_ns;
	lcore->moved = false;
	weir_lcore_refresh(lcore);
	if (weir_unlikely(lcore->elapsed_ns >= WEIR_STALL_NS)) {
		struct weir_wire *wire = lcore->datapath->params.wire;

		if (wire->ops->after_stall)
			wire->ops->after_stall(wire, now_ns);
	}

	for (unsigned i = 0; i < lcore->n_nodes; i++) {
		struct weir_node *node = lcore->nodes[i];

		if (weir_unlikely(node->catching_up)) {
			node->catching_up = !node->ops->catch_up(node);
			lcore->moved = true;
		}
		if (node->ops->poll) {
			const uint64_t due_ns = node->ops->poll(node);

			next_ns = WEIR_MIN(next_ns, due_ns);
		}
		if (weir_unlikely(node->waiting)) {
			const uint64_t due_ns = weir_node_serve_inputs(node);

			next_ns = WEIR_MIN(next_ns, due_ns);
		}
	}
	return next_ns;
}

static void nap(uint64_t sleep_ns)
{
	nanosleep(&(struct timespec){ sleep_ns / WEIR_NS_PER_S, sleep_ns % WEIR_NS_PER_S }, NULL);
}

/*
 * A yield is quickest, but a program that never sleeps then keeps the CPU for a
 * whole time slice, which it cannot after a nap.
 */
void weir_lcore_give_way(struct weir_lcore *lcore)
{
	const uint64_t before_ns = weir_lcore_clock_ns();

	if (before_ns < lcore->yield_from_ns) {
		nap(NAP_NS);
		return;
	}
	sched_yield();
	if (weir_lcore_clock_ns() - before_ns > SLOW_YIELD_NS)
		lcore->yield_from_ns = before_ns + AVOID_YIELD_NS;
}

/*
 * Takes one step of the control thread's call. Every access to call_state has its partner in
 * lcore_set.c.
 */
static void serve_call(struct weir_lcore *lcore)
{
	int state = WEIR_CALL_PENDING;

	if (!atomic_compare_exchange_strong(&lcore->call_state, &state, WEIR_CALL_RUNNING) &&
	    state != WEIR_CALL_RUNNING)
		return;
	weir_lcore_refresh(lcore);
	if (lcore->call(lcore, lcore->call_arg))
		atomic_store(&lcore->call_state, WEIR_CALL_IDLE);
}

static bool has_call(const struct weir_lcore *lcore)
{
	return atomic_load_explicit(&lcore->call_state, memory_order_relaxed) != WEIR_CALL_IDLE;
}

/* Sleeps for as long as it has been idle, so that a short lull costs little delay. */
static void idle(struct weir_lcore *lcore, uint64_t idle_ns, uint64_t next_ns)
{
	const uint64_t sleep_ns = lcore->datapath->params.idle_sleep_ns;
	const uint64_t until_next_ns = next_ns - WEIR_MIN(next_ns, lcore->now_ns);

	if (sleep_ns && idle_ns > LINGER_NS && until_next_ns > 2 * WAKE_NS)
		nap(WEIR_MIN(WEIR_MIN(sleep_ns, idle_ns), until_next_ns - WAKE_NS));
	else if (lcore->shares_cpu)
		weir_lcore_give_way(lcore);
}

int weir_lcore_main(void *arg)
{
	struct weir_lcore *lcore = arg;
	const uint64_t scale = clock_scale();
	/* Acquires from weir_lcore_set_start. */
	uint64_t active_ns = read_clock_ns(scale), rounds = atomic_load(&lcore->rounds);
	struct rte_rcu_qsbr *qsbr = lcore->datapath->rcu.qsbr;

	rte_rcu_qsbr_thread_online(qsbr, lcore->id);
	/* The kernel would add 50 us to each sleep. */
	prctl(PR_SET_TIMERSLACK, WEIR_NS_PER_US);
	lcore->now_ns = active_ns;
	while (!atomic_load_explicit(&lcore->stop, memory_order_relaxed)) {
		uint64_t now_ns, next_ns;

		if (weir_unlikely(has_call(lcore)))
			serve_call(lcore);
		rte_rcu_qsbr_quiescent(qsbr, lcore->id);
		atomic_store_explicit(&lcore->rounds, ++rounds, memory_order_relaxed);
		now_ns = read_clock_ns(scale);
		next_ns = weir_lcore_round(lcore, WEIR_MAX(now_ns, lcore->now_ns));
		if (lcore->moved)
			active_ns = lcore->now_ns;
		else if (!has_call(lcore))
			idle(lcore, lcore->now_ns - active_ns, next_ns);
	}
	rte_rcu_qsbr_thread_offline(qsbr, lcore->id);
	atomic_store(&lcore->rounds, rounds); /* releases to weir_lcore_set_stop */
	return 0;
}
