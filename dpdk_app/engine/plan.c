/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides how many channels each stage has. A region's stages have one for each
 * of its width, but rx and tx depend on their port: an rx is replicated if the
 * port can spread packets by the region's key, and a tx if there is a queue for
 * each channel. With RSS, the rx before a region and the tx after it join it
 * by themselves, so that a channel runs from port to port on one lcore.
 */
#include "dpdk_app/engine/graph.h"

#include <stdlib.h>

/* For each stage, the region in which it is to be replicated, or WEIR_NONE. */
struct membership {
	int region[WEIR_STAGES_MAX];
};

static int check_ports(const struct weir_graph *graph, struct weir_err *err)
{
	const struct weir_port *ports = graph->params->wire->ports;
	char present[WEIR_PORTS_MAX * 4 + 8] = "";

	for (unsigned port = 0, at = 0; port < WEIR_PORTS_MAX; port++)
		if (ports[port].present)
			at += snprintf(present + at, sizeof(present) - at, " %u", port);
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage_config *stage = graph->stages[i].config;

		if (weir_stage_port(stage) != WEIR_NONE &&
		    (weir_stage_port(stage) >= WEIR_PORTS_MAX ||
		     !ports[weir_stage_port(stage)].present))
			return weir_fail(err, -EINVAL, "stage %s: there is no port %d (ports:%s)",
					 stage->name, weir_stage_port(stage),
					 *present ? present : " none");
	}
	return 0;
}

static int check_valve_depth(const struct weir_graph *graph, struct weir_err *err)
{
	unsigned depth[WEIR_STAGES_MAX] = { 0 };

	for (unsigned i = 0; i < graph->n_stages; i++) {
		const int index = graph->order[i];
		const struct weir_stage_config *stage = graph->stages[index].config;

		depth[index] += stage->type->traits.gates;
		if (depth[index] > WEIR_PATH_VALVES_MAX)
			return weir_fail(err, -EINVAL,
					 "stage %s: a path may have at most %d valves", stage->name,
					 WEIR_PATH_VALVES_MAX);
		for (unsigned k = 0; k < stage->n_outputs; k++)
			if (stage->outputs[k] != WEIR_NONE)
				depth[stage->outputs[k]] =
					WEIR_MAX(depth[stage->outputs[k]], depth[index]);
	}
	return 0;
}

static bool has_rule(const struct weir_config *config, int stage)
{
	for (unsigned i = 0; i < config->n_rules; i++)
		if (config->rules[i].a == stage || config->rules[i].b == stage)
			return true;
	for (unsigned i = 0; i < config->stage_tags.n; i++)
		if (config->stage_tags.items[i].owner == stage)
			return true;
	return false;
}

/* The region that all of a stage's inputs are in, or WEIR_NONE. */
static int region_before(const struct weir_config *config, const struct membership *members,
			 int stage)
{
	int region = WEIR_NONE;

	for (unsigned i = 0; i < config->n_stages; i++) {
		for (unsigned k = 0; k < config->stages[i].n_outputs; k++) {
			if (config->stages[i].outputs[k] != stage)
				continue;
			if (members->region[i] == WEIR_NONE ||
			    (region != WEIR_NONE && region != members->region[i]))
				return WEIR_NONE;
			region = members->region[i];
		}
	}
	return region;
}

/* Who would be replicated if every port could do all that is asked. */
static void wish_members(const struct weir_graph *graph, struct membership *members)
{
	const struct weir_config *config = graph->config;
	const bool stepped = graph->params->mode == WEIR_ENGINE_STEPPED;

	for (unsigned i = 0; i < config->n_stages; i++) {
		const int region = config->stages[i].region;

		members->region[i] =
			stepped || region == WEIR_NONE || config->regions[region].width == 1
				? WEIR_NONE
				: region;
	}
	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_config *stage = &config->stages[i];

		if (stage->type->traits.source && stage->region == WEIR_NONE && stage->n_outputs &&
		    !has_rule(config, (int)i))
			members->region[i] = members->region[stage->outputs[0]];
	}
	for (unsigned i = 0; i < config->n_stages; i++)
		if (config->stages[i].type->traits.sink && config->stages[i].region == WEIR_NONE &&
		    !has_rule(config, (int)i))
			members->region[i] = region_before(config, members, (int)i);
}

static unsigned width_of(const struct weir_config *config, int region)
{
	return region == WEIR_NONE ? 1 : config->regions[region].width;
}

static void plan_ports(struct weir_graph *graph, const struct membership *members)
{
	const struct weir_config *config = graph->config;
	struct weir_wire *wire = graph->params->wire;
	struct weir_port_plan *plan = &graph->ports;
	bool after_valve[WEIR_STAGES_MAX] = { false };

	for (unsigned i = 0; i < config->n_stages; i++) {
		const int index = graph->order[i], region = members->region[index];
		const struct weir_stage_config *stage = &config->stages[index];

		if (stage->type->traits.source && region != WEIR_NONE) {
			plan->wishes[weir_stage_port(stage)].rx_queues = width_of(config, region);
			plan->rss_keys[weir_stage_port(stage)] = config->regions[region].key;
			plan->wishes[weir_stage_port(stage)].rss_key =
				&plan->rss_keys[weir_stage_port(stage)];
		} else if (stage->type->traits.sink) {
			plan->wishes[weir_stage_port(stage)].tx_queues += width_of(config, region);
			plan->wishes[weir_stage_port(stage)].short_tx_ring |=
				graph->stages[index].traits.rate.per_s || after_valve[index];
		}
		for (unsigned k = 0; k < stage->n_outputs; k++)
			if (stage->outputs[k] != WEIR_NONE)
				after_valve[stage->outputs[k]] |=
					after_valve[index] || stage->type->traits.gates;
	}
	for (uint16_t port = 0; port < WEIR_PORTS_MAX; port++) {
		struct weir_port_wish *wish = &plan->wishes[port];

		wish->rx_queues = WEIR_MAX(wish->rx_queues, 1U);
		wish->tx_queues = WEIR_MAX(wish->tx_queues, 1U);
		if (wire->ports[port].present)
			wire->ops->plan(wire, port, wish, &plan->grants[port]);
	}
}

/*
 * The ports' hash can stand in for the region's only if every way in is a port
 * that has it. Returns the number of buckets that they all use, or 0.
 */
static unsigned rss_buckets(const struct weir_graph *graph, const struct membership *members,
			    int region)
{
	const struct weir_config *config = graph->config;
	unsigned buckets = 0;

	/* A device knows neither classes nor what is in a tunnel. */
	if (weir_config_region_classes(config, region) || config->parser.tunnels)
		return 0;
	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_config *stage = &config->stages[i];

		if (members->region[i] != region) {
			for (unsigned k = 0; k < stage->n_outputs; k++)
				if (stage->outputs[k] != WEIR_NONE &&
				    members->region[stage->outputs[k]] == region)
					return 0;
		} else if (stage->type->traits.source) {
			const struct weir_port_grant *grant =
				&graph->ports.grants[weir_stage_port(stage)];

			if (!grant->rss_buckets || (buckets && buckets != grant->rss_buckets) ||
			    grant->rx_queues != config->regions[region].width ||
			    !weir_key_spec_equal(&graph->ports.rss_keys[weir_stage_port(stage)],
						 &config->regions[region].key))
				return 0;
			buckets = grant->rss_buckets;
		}
	}
	return buckets;
}

/* Gives each tx its own queues if the port has enough. Otherwise they all share the first. */
static void assign_tx_queues(struct weir_graph *graph, struct membership *members)
{
	const struct weir_config *config = graph->config;
	unsigned wanted[WEIR_PORTS_MAX] = { 0 }, next[WEIR_PORTS_MAX] = { 0 };

	for (unsigned i = 0; i < config->n_stages; i++)
		if (config->stages[i].type->traits.sink)
			wanted[graph->stages[i].traits.port] +=
				width_of(config, members->region[i]);
	for (unsigned i = 0; i < config->n_stages; i++) {
		const int port = weir_stage_port(&config->stages[i]);

		if (!config->stages[i].type->traits.sink)
			continue;
		if (wanted[port] > graph->ports.grants[port].tx_queues) {
			members->region[i] = WEIR_NONE;
		} else {
			graph->stages[i].first_queue = next[port];
			next[port] += width_of(config, members->region[i]);
		}
	}
}

/* The running graph's table that is the same in all but who owns what, or NULL. */
static struct weir_lease_table *find_running(const struct weir_graph *graph,
					     const struct weir_lease_table *wanted)
{
	for (unsigned i = 0; graph->old && i < graph->old->n_tables; i++) {
		struct weir_lease_table *old = graph->old->tables[i];

		if (old->region == wanted->region && !strcmp(old->name, wanted->name) &&
		    old->possible_owners == wanted->possible_owners &&
		    old->rss_buckets == wanted->rss_buckets && old->side == wanted->side &&
		    weir_key_spec_equal(&old->keyer.spec, &wanted->keyer.spec))
			return old;
	}
	return NULL;
}

/* A copy of `wanted`, with the leases dealt evenly. NULL when out of memory. */
static struct weir_lease_table *create_table(const struct weir_lease_table *wanted)
{
	static uint64_t last_id;
	struct weir_lease_table *table = weir_alloc(NULL, sizeof(*table));
	uint8_t owner[WEIR_LEASES] = { 0 };
	uint64_t left = 0;

	if (!table)
		return NULL;
	for (unsigned lease = 0; wanted->possible_owners && lease < WEIR_LEASES;
	     lease++, left &= left - 1) {
		left = left ? left : wanted->possible_owners;
		owner[lease] = __builtin_ctzll(left);
	}
	*table = *wanted;
	table->id = ++last_id;
	table->owners = weir_lease_owners_create(owner);
	if (table->owners)
		return table;
	weir_free(NULL, table);
	return NULL;
}

static struct weir_lease_table *add_table(struct weir_graph *graph, struct weir_lease_table *wanted,
					  const char *name, const struct weir_key_spec *key)
{
	struct weir_lease_table *table;

	snprintf(wanted->name, sizeof(wanted->name), "%s", name);
	weir_keyer_init(&wanted->keyer, key, graph->datapath->link, graph->params->seed);
	table = find_running(graph, wanted);
	if (!table && !(table = create_table(wanted)))
		return NULL;
	table->refs++;
	return graph->tables[graph->n_tables++] = table;
}

static bool replicate(struct weir_graph *graph, const struct membership *members, int region,
		      unsigned buckets)
{
	const struct weir_region_config *config = &graph->config->regions[region];
	struct weir_lease_table wanted = { .possible_owners = weir_burst_mask(config->width),
					   .rss_buckets = buckets,
					   .side = weir_config_region_classes(graph->config,
									      region),
					   .classes = &graph->datapath->classes,
					   .region = true };
	struct weir_lease_table *table = NULL;

	for (unsigned i = 0; i < graph->n_stages; i++) {
		if (members->region[i] != region)
			continue;
		if (!table && !(table = add_table(graph, &wanted, config->name, &config->key)))
			return false;
		graph->stages[i].region = table;
		graph->stages[i].n_channels = config->width;
	}
	return true;
}

static bool add_output_table(struct weir_graph *graph, struct weir_stage *stage)
{
	struct weir_lease_table wanted = { .region = false };

	for (unsigned k = 0; k < stage->config->n_outputs; k++)
		wanted.possible_owners |= (uint64_t)(stage->config->outputs[k] != WEIR_NONE) << k;
	stage->outputs = add_table(graph, &wanted, stage->config->name, stage->traits.lease_key);
	return stage->outputs;
}

int weir_graph_plan(struct weir_graph *graph, const struct weir_port_plan *ports,
		    const struct weir_notes *notes, struct weir_err *err)
{
	const struct weir_config *config = graph->config;
	struct membership members = { 0 };
	unsigned buckets[WEIR_REGIONS_MAX] = { 0 }, n_tables = config->n_regions;
	bool ok;
	int ret;

	weir_config_order(config, graph->order);
	if ((ret = check_ports(graph, err)) || (ret = check_valve_depth(graph, err)) ||
	    (ret = weir_config_check_regions(config, err)))
		return ret;
	wish_members(graph, &members);
	if (ports)
		graph->ports = *ports;
	else
		plan_ports(graph, &members);

	for (unsigned region = 0; region < config->n_regions; region++)
		buckets[region] = rss_buckets(graph, &members, (int)region);
	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_config *stage = &config->stages[i];
		const bool needs_rss = stage->type->traits.source || stage->region == WEIR_NONE;

		if (members.region[i] != WEIR_NONE && needs_rss && !buckets[members.region[i]])
			members.region[i] = WEIR_NONE;
		n_tables += graph->stages[i].traits.lease_key != NULL;
	}
	assign_tx_queues(graph, &members);

	ok = (graph->tables = calloc(n_tables + 1, sizeof(*graph->tables)));
	for (unsigned region = 0; ok && region < config->n_regions; region++)
		ok = replicate(graph, &members, (int)region, buckets[region]);
	for (unsigned i = 0; ok && i < graph->n_stages; i++)
		ok = !graph->stages[i].traits.lease_key ||
		     add_output_table(graph, &graph->stages[i]);
	return ok ? weir_graph_place(graph, notes, err) : weir_fail(err, -ENOMEM, "out of memory");
}
