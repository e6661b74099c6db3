/* SPDX-License-Identifier: BSD-3-Clause */
/* The pipeline that weir runs when no stage is declared. */
#pragma once

#include "config/config.h"

/* The command line's shortcuts, as typed; NULL or 0 when not given. */
struct weir_shortcuts {
	const char *shed; /* becomes `initial`; writing the variable is the caller's job */
	const char *shed_by, *rate, *keep, *key, *max_age;
	unsigned nb_cores;
	bool one_way; /* ports[0] is the only input, and feeds the last port */
};

/*
 * Adds the default pipeline to a configuration without stages. Ports are paired in the order
 * given, and an odd one loops. Input P gets rxP > shedP > relieveP > valveP > txP, whose tx sends
 * on P's partner. With nb_cores above 1, shedP to valveP form the region channelsP. A bad shortcut
 * is reported by its flag.
 */
int weir_config_add_default(struct weir_config *config, const uint16_t *ports, unsigned n_ports,
			    const struct weir_shortcuts *shortcuts, struct weir_err *err);

/*
 * Whether a configuration has the default pipeline's own stages, as one that was saved from it
 * does. Stages may have been added and removed since: it is enough that, for one port, three of the
 * five are there under their own names.
 */
bool weir_config_has_default_stages(const struct weir_config *config);
