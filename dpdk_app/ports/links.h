/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Link state. With --link-follow a port that loses its link takes down that of
 * its partner (ports pair up in order), so the equipment on both sides sees the
 * failure, as it would through a plain cable.
 */
#pragma once

#include <stdbool.h>

struct weir_ports;

/* Gives the links of ports that have just started a moment to come up. */
void weir_links_start(struct weir_ports *ports);

/* For the monitor thread. Kernel interfaces are asked only with `query`. */
void weir_links_update(struct weir_ports *ports, bool query);

/*
 * For the control thread: logs the links that have changed. A link that flaps gets two lines
 * a second. A line that has to wait comes with a later call, so the last one is always true.
 */
void weir_links_log(struct weir_ports *ports);

/* Logs what is still waiting, and raises the links that weir holds down. */
void weir_links_stop(struct weir_ports *ports);
