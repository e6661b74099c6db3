/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/xdp_program.h"

#include "bpf/shed_vars.h"
#include "bpf/xdp_lists.h"
#include "config/config.h"
#include "core/shed/shedder.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <pthread.h>

/* Declared again, or clang's analyser assumes that a system function frees nothing. */
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *skeleton);

#include "xdp.skel.h"

struct weir_xdp_program {
	struct weir_xdp_bpf *object;
	const struct weir_maps *maps;
	struct weir_xdp_lists lists;
	enum weir_attachment attachment;
	pthread_mutex_t *owner; /* see xdp.bpf.c */
	bool early[WEIR_XDP_PORTS_MAX], has_rule[WEIR_XDP_PORTS_MAX];
	int n_cpus;
	struct weir_xdp_counters per_cpu[];
};

static int load(struct weir_xdp_program *program)
{
	struct weir_xdp_bpf *object = program->object = weir_xdp_bpf__open();
	const struct weir_maps *maps = program->maps;
	const bool host = program->attachment == WEIR_ATTACH_HOST;

	if (!object)
		return -errno;
	if (bpf_map__reuse_fd(object->maps.meta, weir_maps_fd(maps, WEIR_MAP_ID_META)) ||
	    bpf_map__reuse_fd(object->maps.shed, weir_maps_fd(maps, WEIR_MAP_ID_SHED)) ||
	    bpf_map__reuse_fd(object->maps.shed_timers,
			      weir_maps_fd(maps, WEIR_MAP_ID_SHED_TIMERS)))
		return -errno;
	bpf_program__set_autoload(object->progs.weir_xdp, !host);
	bpf_map__set_autocreate(object->maps.sockets, !host);
	bpf_program__set_autoload(object->progs.weir_host, host);
	bpf_program__set_autoload(object->progs.weir_host_return, host);
	for (unsigned port = 0; port < WEIR_XDP_PORTS_MAX; port++)
		object->bss->ports[port].bypass_to =
			program->attachment == WEIR_ATTACH_PORTS ? WEIR_XDP_NO_PORT : port ^ 1;
	return weir_xdp_bpf__load(object);
}

static void take_ownership(struct weir_xdp_program *program)
{
	pthread_mutexattr_t attributes;

	_Static_assert(sizeof(pthread_mutex_t) <= sizeof(program->object->bss->owner) &&
			       offsetof(pthread_mutex_t, __data.__lock) == 0,
		       "the program reads the futex");
	program->owner = (pthread_mutex_t *)program->object->bss->owner;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(program->owner, &attributes);
	pthread_mutexattr_destroy(&attributes);
	pthread_mutex_lock(program->owner);
}

int weir_xdp_program_load(struct weir_xdp_program **program, const struct weir_maps *maps,
			  enum weir_attachment attachment, struct weir_err *err)
{
	const int n_cpus = libbpf_num_possible_cpus();

	if (n_cpus < 0)
		return weir_fail(err, n_cpus, "cannot count the CPUs: %s", strerror(-n_cpus));
	struct weir_xdp_program *made = calloc(1, sizeof(*made) + n_cpus * sizeof(*made->per_cpu));

	if (!made)
		return weir_fail(err, -ENOMEM, "out of memory");
	made->maps = maps;
	made->attachment = attachment;
	made->n_cpus = n_cpus;

	const int ret = load(made);

	if (ret) {
		weir_xdp_program_close(made);
		return weir_fail(
			err, -ENOTSUP,
			"cannot load the %s program: %s (it needs Linux 5.18, and root or CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN)",
			attachment == WEIR_ATTACH_HOST ? "tc" : "XDP", strerror(-ret));
	}
	made->lists.outer_fds[WEIR_LIST_ADDRESSES] = bpf_map__fd(made->object->maps.list_addresses);
	made->lists.outer_fds[WEIR_LIST_PREFIXES] = bpf_map__fd(made->object->maps.list_prefixes);
	take_ownership(made);
	*program = made;
	return 0;
}

void weir_xdp_program_close(struct weir_xdp_program *program)
{
	if (program && program->owner)
		pthread_mutex_unlock(program->owner);
	if (program)
		weir_xdp_bpf__destroy(program->object);
	free(program);
}

int weir_xdp_program_fd(const struct weir_xdp_program *program)
{
	return bpf_program__fd(program->attachment == WEIR_ATTACH_HOST
				       ? program->object->progs.weir_host
				       : program->object->progs.weir_xdp);
}

int weir_xdp_program_return_fd(const struct weir_xdp_program *program)
{
	return bpf_program__fd(program->object->progs.weir_host_return);
}

void weir_xdp_program_set_tap(struct weir_xdp_program *program, unsigned ifindex,
			      unsigned longest_bytes)
{
	program->object->bss->host.longest_bytes = longest_bytes;
	program->object->bss->host.tap_ifindex = ifindex;
}

void weir_xdp_program_set_host(struct weir_xdp_program *program, const uint8_t mac[6])
{
	volatile struct weir_host_setting *host = &program->object->bss->host;

	host->detachments = weir_maps_meta(program->maps)->detachments;
	for (unsigned i = 0; i < sizeof(host->mac); i++)
		host->mac[i] = mac[i];
}

bool weir_xdp_program_is_unread(const struct weir_xdp_program *program)
{
	return program->object->bss->host.unread;
}

unsigned weir_xdp_program_bypass_to(const struct weir_xdp_program *program, unsigned port)
{
	return program->object->bss->ports[port].bypass_to;
}

void weir_xdp_program_set_interface(struct weir_xdp_program *program, unsigned port,
				    unsigned ifindex)
{
	program->object->bss->ports[port].ifindex = ifindex;
}

void weir_xdp_program_set_reopening(struct weir_xdp_program *program, unsigned port, bool on)
{
	program->object->bss->ports[port].reopening = on;
}

const volatile struct weir_xdp_stall *
weir_xdp_program_stalls(const struct weir_xdp_program *program)
{
	return program->object->bss->stalls;
}

static const struct weir_stage_config *first_stage(const struct weir_config *config, unsigned port)
{
	const int rx = weir_config_find_source(config, port);

	return rx != WEIR_NONE && config->stages[rx].n_outputs &&
			       config->stages[rx].outputs[0] != WEIR_NONE
		       ? &config->stages[config->stages[rx].outputs[0]]
		       : NULL;
}

/* Bypass must not send a frame where no stage would. */
static unsigned only_exit(const struct weir_config *config, unsigned port)
{
	const int rx = weir_config_find_source(config, port);
	unsigned exit = WEIR_XDP_NO_PORT;
	bool reached[WEIR_STAGES_MAX];

	if (rx == WEIR_NONE)
		return exit;
	weir_config_reach(config, rx, true, reached);
	for (unsigned i = 0; i < config->n_stages; i++) {
		if (!reached[i] || !config->stages[i].type->traits.sink)
			continue;
		if (exit != WEIR_XDP_NO_PORT && (int)exit != weir_stage_port(&config->stages[i]))
			return WEIR_XDP_NO_PORT;
		exit = weir_stage_port(&config->stages[i]);
	}
	return exit;
}

/* For --host: whether what arrives can reach the stack, with no loose end to stop at. */
static bool delivers(const struct weir_config *config)
{
	const int rx = weir_config_find_source(config, 0);
	bool reached[WEIR_STAGES_MAX], any = false;

	if (rx == WEIR_NONE)
		return false;
	weir_config_reach(config, rx, true, reached);
	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_config *stage = &config->stages[i];

		if (reached[i] && weir_stage_n_connected(stage) < stage->type->outputs.min)
			return false;
		any |= reached[i] && stage->type->traits.sink && weir_stage_port(stage) == 1;
	}
	return any;
}

/* Such a valve has to see every reply, also one that is then shed. */
static bool awaits_replies(const struct weir_config *config)
{
	for (unsigned i = 0; i < config->n_stages; i++)
		if (weir_stage_traits(&config->stages[i]).awaits_replies)
			return true;
	return false;
}

static bool make_step(struct weir_xdp_program *program, const struct weir_config *config,
		      const struct weir_stage_config *stage, struct weir_xdp_step *step)
{
	const struct weir_stage_traits shed = weir_stage_traits(stage);
	const int slot =
		shed.early.possible ? weir_shed_find(program->maps, shed.variable) : -ENOENT;
	struct weir_shedder shedder;

	if (slot < 0 || (shed.early.protects && config->protect.expr[0]))
		return false;
	weir_shedder_init(&shedder, shed.early.by, shed.early.salt, WEIR_LINK_ETHERNET, 0);
	*step = (struct weir_xdp_step){
		.slot = slot,
		.by_key = shedder.by_key,
		.protects = shed.early.protects && !config->protect.none,
		.hash_start = shedder.hash_start,
		.layout = shedder.keyer.layout,
	};
	for (unsigned role = 0; shed.selectors && role < WEIR_LIST_ROLES; role++) {
		const char *name = shed.selectors->lists[role];

		if (*name && !(step->lists[role / 2][role % 2] = weir_xdp_lists_want(
				       &program->lists, weir_maps_dir(program->maps), name)))
			return false;
	}
	return true;
}

static bool make_rule(struct weir_xdp_program *program, const struct weir_config *config,
		      unsigned port, struct weir_xdp_rule *rule)
{
	const struct weir_stage_config *stage = first_stage(config, port);

	/* The host's replies do not pass the program. */
	rule->early = program->attachment == WEIR_ATTACH_HOST || !awaits_replies(config);
	rule->parser = config->parser;
	rule->unprotected = config->protect.except;
	rule->limit = (struct weir_protect_limit){ config->protect.limit.per_s,
						   !config->protect.limit.packets };
	while (stage && rule->n_steps < WEIR_XDP_STEPS_MAX &&
	       make_step(program, config, stage, &rule->steps[rule->n_steps])) {
		rule->reads_payload |= rule->steps[rule->n_steps++].layout.payload_bytes;
		stage = stage->n_outputs ? &config->stages[stage->outputs[0]] : NULL;
	}
	return rule->n_steps;
}

void weir_xdp_program_configure(struct weir_xdp_program *program, const struct weir_config *config,
				bool forwarding, bool watched)
{
	const int rules = bpf_map__fd(program->object->maps.rules);

	/* Whoever stopped weir from afar, or cut its pipeline, could not undo that. */
	if (program->attachment == WEIR_ATTACH_HOST)
		program->object->bss->host.unread = !forwarding || !delivers(config);
	for (uint32_t port = 0; port < WEIR_XDP_PORTS_MAX; port++) {
		struct weir_xdp_rule rule = { 0 };
		const bool wanted = make_rule(program, config, port, &rule);

		rule.early &= forwarding;
		rule.watched = watched;
		/* No rule is always safe: the stage then does all the shedding. */
		const bool stored = wanted && !bpf_map_update_elem(rules, &port, &rule, BPF_ANY);

		if (!stored && program->has_rule[port])
			bpf_map_delete_elem(rules, &port);
		program->has_rule[port] = stored;
		program->early[port] = stored && rule.early;
		if (program->attachment == WEIR_ATTACH_PORTS)
			program->object->bss->ports[port].bypass_to = only_exit(config, port);
	}
	weir_xdp_lists_prune(&program->lists);
}

bool weir_xdp_program_sheds_early(const struct weir_xdp_program *program, unsigned port)
{
	return program->early[port];
}

int weir_xdp_program_add_socket(struct weir_xdp_program *program, unsigned port, unsigned queue,
				int fd)
{
	const uint32_t key = port * WEIR_XDP_QUEUES_MAX + queue;

	return bpf_map_update_elem(bpf_map__fd(program->object->maps.sockets), &key, &fd, BPF_ANY);
}

struct weir_xdp_counters weir_xdp_program_counters(struct weir_xdp_program *program, unsigned port)
{
	struct weir_xdp_counters sum = { 0 };

	bpf_map_lookup_elem(bpf_map__fd(program->object->maps.counters), &port, program->per_cpu);
	for (int cpu = 0; cpu < program->n_cpus; cpu++) {
		for (unsigned step = 0; step < WEIR_XDP_STEPS_MAX; step++) {
			sum.shed_pkts[step] += program->per_cpu[cpu].shed_pkts[step];
			sum.shed_bytes[step] += program->per_cpu[cpu].shed_bytes[step];
		}
		sum.bypassed_pkts += program->per_cpu[cpu].bypassed_pkts;
		sum.blocked_pkts += program->per_cpu[cpu].blocked_pkts;
	}
	return sum;
}
