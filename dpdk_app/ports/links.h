/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Link state. With --link-follow a port that loses its link takes down that of
 * its partner (ports pair up in order), so the equipment on both sides sees the
 * failure, as it would through a plain cable.
 */
#pragma once

struct weir_ports;

/* Gives the links of ports that have just started a moment to come up. */
void weir_links_start(struct weir_ports *ports);

void weir_links_poll(struct weir_ports *ports);

/* Raises the links that weir holds down. */
void weir_links_stop(struct weir_ports *ports);
