/* SPDX-License-Identifier: BSD-3-Clause */
/* The default pipeline, built from the commands that a user would write for it. */
#include "cli/default_pipeline.h"

#include "cli/command.h"
#include "config/field.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

static WEIR_PRINTF(3, 4) int run(struct weir_config *config, struct weir_err *err,
				 const char *format, ...)
{
	char line[512];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	return weir_config_edit_line(config, line, NULL, NULL, err);
}

/* The places of a pipeline's stages. */
enum {
	RX,
	SHED,
	RELIEVE,
	VALVE,
	TX
};

static int apply_shortcuts(struct weir_stage_config *stages, const struct weir_shortcuts *given,
			   struct weir_err *err)
{
	const struct {
		const char *flag, *value;
		unsigned stage;
		const char *option;
	} shortcuts[] = {
		{ "--shed", given->shed, SHED, "initial" },
		{ "--shed-by", given->shed_by, SHED, "by" },
		{ "--keep", given->keep, RELIEVE, "count" },
		{ "--key", given->key, RELIEVE, "key" },
		{ "--key", given->key, VALVE, "key" },
		{ "--max-age", given->max_age, RELIEVE, "max-age" },
		{ "--rate", given->rate, TX, "rate" },
	};

	for (unsigned i = 0; i < WEIR_LENGTH(shortcuts); i++) {
		struct weir_stage_config *stage = &stages[shortcuts[i].stage];

		if (shortcuts[i].value &&
		    weir_field_parse(weir_options_find(&stage->type->options, shortcuts[i].option),
				     shortcuts[i].value, stage->options, err)) {
			weir_err_prefix(err, "%s: ", shortcuts[i].flag);
			return -EINVAL;
		}
	}
	return 0;
}

/* Keeps each group on one channel, unless that would split a key and so reorder it. */
static const struct weir_key_spec *region_key(const struct weir_stage_config *relieve)
{
	const struct weir_stage_traits traits = weir_stage_traits(relieve);

	return weir_key_spec_implies(traits.queue_key, traits.fair_key) ? traits.fair_key
									: traits.queue_key;
}

static int add_pipeline(struct weir_config *config, unsigned in, unsigned out,
			const struct weir_shortcuts *shortcuts, struct weir_err *err)
{
	struct weir_stage_config *stages = &config->stages[config->n_stages];
	char key[WEIR_KEY_SPEC_TEXT_SIZE];

	if (run(config, err, "stage add rx%u rx port %u", in, in) ||
	    run(config, err, "stage add shed%u shed control default", in) ||
	    run(config, err,
		"stage add relieve%u relieve count 1024 key flow fair src-ip codel on newcomers 25%% triage %s",
		in, shortcuts->keep || shortcuts->key ? "off" : "on") ||
	    run(config, err, "stage add valve%u valve threshold auto", in) ||
	    run(config, err, "stage add tx%u tx port %u", in, out) ||
	    run(config, err, "connect rx%u shed%u relieve%u valve%u tx%u", in, in, in, in, in) ||
	    apply_shortcuts(stages, shortcuts, err))
		return -EINVAL;
	if (shortcuts->nb_cores > 1 &&
	    run(config, err, "parallel channels%u width %u key %s shed%u relieve%u valve%u", in,
		shortcuts->nb_cores, weir_key_spec_format(region_key(&stages[RELIEVE]), key), in,
		in, in)) {
		weir_err_prefix(err, "--nb-cores: ");
		return -EINVAL;
	}
	return 0;
}

int weir_config_add_default(struct weir_config *config, const uint16_t *ports, unsigned n_ports,
			    const struct weir_shortcuts *shortcuts, struct weir_err *err)
{
	if (shortcuts->one_way && n_ports)
		return add_pipeline(config, ports[0], ports[n_ports - 1], shortcuts, err);
	for (unsigned i = 0; i < n_ports; i++)
		if (add_pipeline(config, ports[i], ports[WEIR_MIN(i ^ 1, n_ports - 1)], shortcuts,
				 err))
			return -EINVAL;
	return 0;
}

static unsigned count_default_stages(const struct weir_config *config, unsigned port)
{
	static const char *const types[] = { "rx", "shed", "relieve", "valve", "tx" };
	char name[WEIR_NAME_SIZE];
	unsigned n = 0;

	for (unsigned i = 0; i < WEIR_LENGTH(types); i++) {
		snprintf(name, sizeof(name), "%s%u", types[i], port);

		const int stage = weir_config_find_stage(config, name);

		n += stage != WEIR_NONE && !strcmp(config->stages[stage].type->name, types[i]);
	}
	return n;
}

bool weir_config_has_default_stages(const struct weir_config *config)
{
	for (unsigned port = 0; port <= WEIR_CONFIG_PORT_MAX; port++)
		if (count_default_stages(config, port) >= 3)
			return true;
	return false;
}
