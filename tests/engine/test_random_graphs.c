/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Seeded random graphs, placements, regions and edits. The rig checks what they must
 * all keep: the packet count, the order within a flow, and the mbuf count.
 */
#include "dpdk_app/engine/class_set.h"
#include "dpdk_app/engine/list.h"
#include "tests/engine/rig.h"

#include <stdlib.h>

#define INPUTS 2
#define MOST_MIDDLE 8
#define N_CLASSES 10
#define PKTS_PER_INPUT 1500

static struct weir_rng rng;

struct text {
	char commands[8192];
	unsigned length;
};

static unsigned pick(unsigned n)
{
	return weir_rng_below(&rng, n);
}

#define PICK(...)                                                                                  \
	((const char *const[]){ __VA_ARGS__ })[pick(WEIR_LENGTH(((const char *[]){ __VA_ARGS__ })))]

static WEIR_PRINTF(2, 3) void add(struct text *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text->length += vsprintf(text->commands + text->length, format, args);
	va_end(args);
}

static void add_relieve_options(struct text *text, const char *key)
{
	add(text, "count %u budget %u key %s %s %s %s %s %s %s", 1 + pick(50), 4 + pick(500), key,
	    PICK("fair off", "fair src-ip/30"),
	    PICK("codel off max-age off", "codel on", "max-age 5ms"),
	    PICK("newcomers off", "newcomers 25%"), PICK("triage off", "triage on"),
	    PICK("classes off", "classes up"),
	    PICK("priority off", "priority off", "priority \"ip[15] & 1 = 1\""));
}

/* Gives the flows' sources a tree of classes, and puts some of them in a list. */
static void add_tables(void)
{
	struct weir_classes *tree = weir_engine_classes(rig.engine)->tree;
	struct weir_list *list = weir_engine_lists(rig.engine);
	struct weir_err err;

	for (unsigned i = 0; i < N_CLASSES; i++) {
		const struct weir_rate rate[2] = { [WEIR_UP] = { pick(2) * 200000000ULL } };
		char name[8], parent[8], net[WEIR_PREFIX_TEXT_SIZE];

		snprintf(name, sizeof(name), "c%u", i);
		snprintf(parent, sizeof(parent), "c%u", pick(i));
		snprintf(net, sizeof(net), "10.1.0.%u/28", 16 * i);
		assert_false(weir_classes_add(
			tree, &(struct weir_class_edit){ name, i > 3 ? parent : NULL, net, rate },
			&err));
	}
	memcpy(list->name, "some", sizeof("some"));
	list->table = weir_prefix_table_create(NULL, 1);
	weir_prefix_table_set(list->table,
			      &(struct weir_prefix){ 0x0a010000ULL << 32, .length = 26 },
			      WEIR_PREFIX_VALUE_MAX);
}

static void change_class(void)
{
	const struct weir_rate min[2] = { [WEIR_UP] = { pick(2) * 50000000ULL } };
	struct weir_err err;
	char name[8];

	snprintf(name, sizeof(name), "c%u", pick(N_CLASSES));
	assert_false(weir_classes_set(
		weir_engine_classes(rig.engine)->tree,
		&(struct weir_class_edit){ name, .min = min, .weight = 1 + pick(9) }, &err));
}

static void end_run(void)
{
	struct weir_prefix_table *table = weir_engine_lists(rig.engine)->table;

	rig_teardown(NULL);
	weir_prefix_table_destroy(table);
}

/* Adds the stage m<number>, and returns how many outputs it needs. */
static unsigned add_middle(struct text *text, unsigned number)
{
	const char *const key = PICK("flow", "src-ip/28", "proto");

	add(text, "stage add m%u ", number);
	switch (pick(7)) {
	case 0:
		add(text, "shed control x%u initial %s by %s %s;", pick(3), PICK("0", "0.1"),
		    PICK("packet", "connection"), PICK("", "from some", "not-from some"));
		return 1;
	case 5:
		add(text, "police rate 2kpps key flow keys %u;", 1 + pick(200));
		return 1;
	case 1:
	case 2:
		add(text, "relieve ");
		add_relieve_options(text, key);
		add(text, ";");
		return 1;
	case 3:
		add(text, "valve threshold %s key %s %s;", PICK("auto", "off", "4", "50"), key,
		    PICK("", "", "per-key 3"));
		return 1;
	case 4:
		add(text, "branch match-ip \"src portrange 10000-%u\";", 10000 + pick(200));
		return 2;
	default:
		add(text, "balance key flow %s;", PICK("", "sticky off"));
		return 2;
	}
}

/* Stages m<n> and m<n + 1> are the two tx. Edges only lead to higher numbers. */
static void add_graph(struct text *text, unsigned n)
{
	unsigned n_outputs[MOST_MIDDLE];

	add(text, "set parser tunnels %s;", PICK("none", "all"));
	for (unsigned i = 0; i < n; i++)
		n_outputs[i] = add_middle(text, i);
	for (unsigned i = 0; i < 2; i++)
		add(text, "stage add m%u tx port %u queue %u %s;", n + i, INPUTS + i, 4 + pick(100),
		    PICK("", "rate 500kpps", "rate 1gbit"));
	for (unsigned i = 0; i < INPUTS; i++)
		add(text, "stage add in%u rx port %u; connect in%u m%u;", i, i, i, pick(2));
	for (unsigned i = 0; i < n; i++) {
		const unsigned first = i + 1 + pick(WEIR_MIN(2, n - i));

		add(text, "connect m%u m%u;", i, first);
		if (n_outputs[i] == 2)
			add(text, "connect m%u m%u;", i, first + 1 + pick(n + 1 - first));
	}
}

static void add_placement(struct text *text, unsigned n)
{
	if (pick(2)) {
		add(text, "parallel p width %u key %s m%u", 2 + pick(3), PICK("flow", "src-ip"),
		    n + 1);
		for (unsigned i = 0; i <= n; i++)
			if (pick(2))
				add(text, " m%u", i);
		add(text, ";");
	}
	for (unsigned left = pick(4); left; left--) {
		const unsigned a = pick(n + 2), b = (a + 1 + pick(n + 1)) % (n + 2);

		add(text, "%s m%u m%u;", PICK("isolate", "isolate", "colocate"), a, b);
	}
}

/* Random rules may contradict each other. Then others are drawn. */
static void place_anew(const struct text *graph, unsigned n)
{
	struct weir_err err;

	for (unsigned tries = 0; tries < 100; tries++) {
		struct text text = *graph;

		add_placement(&text, n);
		rig_forget();
		if (!rig_try(text.commands, &err))
			return;
	}
	fail_msg("%s: %s", graph->commands, err.text);
}

/* A balance lets a flow change its path, and so its order, when a lease moves. */
static void move_region_leases(const struct text *graph)
{
	if (!strstr(graph->commands, "balance"))
		rig_shuffle_leases(&rng);
}

/* As when an interface is made again: its link is down for a while, and returns at some speed. */
static void change_link(unsigned port, bool may_be_down)
{
	rig.wire.ports[port].link_down = may_be_down && !pick(4);
	rig_set_link(port, 0, pick(3) * 500);
}

static void run_graph(uint64_t seed, bool live)
{
	struct text graph = { 0 };
	unsigned n;

	rng.state = seed;
	n = 1 + pick(MOST_MIDDLE);
	(live ? rig_setup_live : rig_setup_stepped)(NULL);
	add_tables();
	rig.mixed = true;
	for (unsigned port = 0; port < RIG_PORTS; port++) {
		rig.ports[port].max_queues = pick(2) ? RIG_QUEUES : 1;
		rig.ports[port].most_per_call = pick(2) ? RIG_ANY : 1 + pick(8);
	}
	add_graph(&graph, n);
	place_anew(&graph, n);
	for (unsigned round = 0; round < 4; round++) {
		for (unsigned port = 0; port < INPUTS; port++)
			rig_stream(port, port * 100, 96, PKTS_PER_INPUT);
		if (!live)
			rig_run(pick(2000) * WEIR_NS_PER_US);
		move_region_leases(&graph);
		change_class();
		for (unsigned port = 0; port < INPUTS + 2; port++)
			change_link(port, round < 2);
		rig_stats();
		place_anew(&graph, n);
	}
	rig_drain(4 * INPUTS * PKTS_PER_INPUT);
	if (rig.disorders || !rig_stats()->sent)
		fail_msg("seed %lu, %lu out of order: %s", seed, rig.disorders, graph.commands);
	end_run();
}

/* A chain from `in` to `out`, whose middle stages are e<number>. */
struct chain {
	unsigned n, n_made;
	struct link {
		unsigned number;
		enum {
			SHED,
			RELIEVE,
			VALVE,
			N_KINDS
		} kind;
	} links[MOST_MIDDLE];
};

/* Every KEY here holds whole flows, so no edit may reorder one. */
static void add_options(struct text *text, const struct link *link)
{
	const char *const key = PICK("flow", "src-ip/28", "proto");

	if (link->kind == SHED)
		add(text, "control x by %s match %s", PICK("packet", "connection"),
		    PICK("off", "\"udp\"", "\"src port 10001\""));
	else if (link->kind == RELIEVE)
		add_relieve_options(text, key);
	else
		add(text, "threshold %s key %s per-key %s", PICK("auto", "off", "4", "50"), key,
		    PICK("off", "off", "3"));
}

static void insert_link(struct text *text, struct chain *chain, unsigned at)
{
	static const char *const types[] = { "shed", "relieve", "valve" };
	struct link *link = &chain->links[at];

	memmove(link + 1, link, (chain->n++ - at) * sizeof(*link));
	*link = (struct link){ chain->n_made++, pick(N_KINDS) };
	add(text, "stage add e%u %s ", link->number, types[link->kind]);
	add_options(text, link);
	if (at)
		add(text, " after e%u;", link[-1].number);
	else
		add(text, " after in;");
}

static void delete_link(struct text *text, struct chain *chain, unsigned at)
{
	struct link *link = &chain->links[at];

	add(text, "stage del e%u reconnect;", link->number);
	memmove(link, link + 1, (--chain->n - at) * sizeof(*link));
}

static void add_edit(struct text *text, struct chain *chain)
{
	const unsigned at = chain->n ? pick(chain->n) : 0;

	switch (chain->n ? pick(7) : 0) {
	case 0:
	case 1:
		if (chain->n < MOST_MIDDLE)
			insert_link(text, chain, pick(chain->n + 1));
		break;
	case 2:
		delete_link(text, chain, at);
		break;
	case 3:
		add(text, "set stage e%u ", chain->links[at].number);
		add_options(text, &chain->links[at]);
		add(text, ";");
		break;
	case 4:
		add(text, "set stage out queue %u rate %s;", 4 + pick(100),
		    PICK("off", "100kpps", "200mbit"));
		break;
	case 5:
		add(text, "isolate e%u %s;", chain->links[at].number, PICK("in", "out"));
		break;
	default:
		if (weir_config_find_region(rig.config, "p") != WEIR_NONE) {
			add(text, "clear parallel p;");
			break;
		}
		add(text, "parallel p width %u key %s", 2 + pick(2), PICK("flow", "src-ip"));
		for (unsigned i = at, end = at + 1 + pick(chain->n - at); i < end; i++)
			add(text, " e%u", chain->links[i].number);
		add(text, ";");
	}
}

static void run_edits(uint64_t seed, bool live)
{
	enum {
		N_CHANGES = 16
	};
	struct chain chain = { 0 };
	unsigned n_applied = 0;

	rng.state = seed;
	(live ? rig_setup_live : rig_setup_stepped)(NULL);
	add_tables();
	rig.mixed = true;
	rig_change("set parser tunnels %s; stage add in rx port 0;"
		   "stage add out tx port 1 rate 100kpps; connect in out",
		   PICK("none", "all"));
	for (unsigned change = 0; change < N_CHANGES; change++) {
		struct chain edited = chain;
		struct text text = { 0 };
		struct weir_err err;

		rig_stream(0, 0, 96, PKTS_PER_INPUT / 4);
		if (!live)
			rig_run(pick(2000) * WEIR_NS_PER_US);
		for (unsigned left = 1 + pick(3); left; left--)
			add_edit(&text, &edited);
		/* Rules may contradict each other. The refusal must then leave all as it was. */
		if (!rig_try(text.commands, &err)) {
			chain = edited;
			n_applied++;
		}
		if (pick(2))
			rig_shuffle_leases(&rng);
		if (!pick(4))
			change_link(1, true);
		rig_stats();
		if (rig.disorders)
			fail_msg("seed %lu, by change %u: %s", seed, change, text.commands);
	}
	rig_drain(N_CHANGES * (PKTS_PER_INPUT / 4));
	if (rig.disorders || n_applied < N_CHANGES / 2)
		fail_msg("seed %lu: %u changes were applied", seed, n_applied);
	end_run();
}

static uint64_t n_graphs(uint64_t usual)
{
	const char *wanted = getenv("WEIR_GRAPHS");

	return wanted ? strtoull(wanted, NULL, 10) : usual;
}

static void random_graphs_keep_count_and_order(void **state)
{
	for (uint64_t seed = 0; seed < n_graphs(200); seed++)
		run_graph(seed, false);
}

static void random_placements_keep_count_and_order(void **state)
{
	for (uint64_t seed = 0; seed < n_graphs(100); seed++)
		run_graph(seed, true);
}

static void random_edits_keep_count_and_order(void **state)
{
	for (uint64_t seed = 0; seed < n_graphs(200); seed++)
		run_edits(seed, false);
}

static void so_do_random_edits_across_lcores(void **state)
{
	for (uint64_t seed = 0; seed < n_graphs(50); seed++)
		run_edits(seed, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_graphs_keep_count_and_order),
		cmocka_unit_test(random_placements_keep_count_and_order),
		cmocka_unit_test(random_edits_keep_count_and_order),
		cmocka_unit_test(so_do_random_edits_across_lcores),
	};

	return cmocka_run_group_tests(tests, rig_start_eal, rig_stop_eal);
}
