/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A job is a set of weir instances that share fractions, lists, ranges and consumers' metrics
 * through three NATS key-value buckets. Commands write the buckets, and an agent beside
 * each weir copies them into its maps. Nothing here is linked into weir.
 */
#pragma once

#include "cli/command.h"

struct weir_fleet;

/* As typed; NULL when not given. The strings must outlive the fleet. */
struct weir_fleet_options {
	const char *url, *creds, *ca, *cert, *key;
};

/* Checks the options and reads their files. Connecting waits for the first use. */
int weir_fleet_new(struct weir_fleet **fleet, const struct weir_fleet_options *options,
		   struct weir_err *err);

/* Accepts NULL. */
void weir_fleet_free(struct weir_fleet *fleet);

/* Runs a command that has a handler for the fleet. */
int weir_fleet_command(struct weir_fleet *fleet, const struct weir_command *command,
		       const struct weir_notes *notes, json_t **result, struct weir_err *err);

/* An instance's agent. Returns on SIGINT or SIGTERM, or when the server refuses it. */
int weir_fleet_join(struct weir_fleet *fleet, const char *instance, struct weir_err *err);
