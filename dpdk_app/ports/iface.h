/* SPDX-License-Identifier: BSD-3-Clause */
/* A kernel interface that weir borrows for --inline, and gives back as it was found. */
#pragma once

#include "core/base/error.h"

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

struct weir_iface {
	char name[IFNAMSIZ];
	unsigned index, mtu;
	uint8_t mac[6];
	int fd; /* a packet socket that receives nothing; open while claimed, else -1 */
	bool was_down, promisc;
	unsigned offloads_turned_off;
};

/* Only reads, and needs no privilege. */
int weir_iface_find(const char *name, struct weir_iface *iface, struct weir_err *err);

/* Brings it up in promiscuous mode, with the offloads that merge frames turned off. */
int weir_iface_claim(struct weir_iface *iface, struct weir_err *err);
void weir_iface_release(struct weir_iface *iface);

/* The rest is for a claimed interface, and returns 0 or a negative errno. */
int weir_iface_set_up(struct weir_iface *iface, bool up);
int weir_iface_set_promisc(struct weir_iface *iface, bool on);
bool weir_iface_has_link(const struct weir_iface *iface);

/* Passes a struct of linux/ethtool.h to the interface. */
int weir_iface_ethtool(const struct weir_iface *iface, void *request);
