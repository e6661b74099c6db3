/* SPDX-License-Identifier: BSD-3-Clause */
/* A kernel interface that weir claims or shares, and leaves as it was found. */
#pragma once

#include "core/base/error.h"

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

struct weir_iface {
	char name[IFNAMSIZ];
	unsigned index, mtu;
	uint8_t mac[6];
	char driver[32]; /* empty if it does not say */
	int fd;          /* a packet socket that receives nothing; open while claimed, else -1 */
	int lock_fd;     /* keeps other instances off the interface; open while claimed, else -1 */
	bool was_down, promisc;
	unsigned offloads_turned_off;
};

#define WEIR_NO_IFACE ((struct weir_iface){ .fd = -1, .lock_fd = -1 })

/* Only reads, and needs no privilege. */
int weir_iface_find(const char *name, struct weir_iface *iface, struct weir_err *err);

/*
 * Keeps other instances off the interface until it is released or this process ends.
 * -EBUSY if one has it.
 */
int weir_iface_lock(struct weir_iface *iface, struct weir_err *err);

/* Brings it up in promiscuous mode, with the offloads that merge frames turned off. */
int weir_iface_claim(struct weir_iface *iface, const struct weir_notes *notes,
		     struct weir_err *err);

/* For an interface that the host goes on using: turns off LRO, and changes nothing else. */
int weir_iface_share(struct weir_iface *iface, const struct weir_notes *notes,
		     struct weir_err *err);

/* Undoes all three. */
void weir_iface_release(struct weir_iface *iface);

/* The rest is for a claimed interface, and returns 0 or a negative errno. */
int weir_iface_set_up(struct weir_iface *iface, bool up);
int weir_iface_set_promisc(struct weir_iface *iface, bool on);

/* Whether it has been deleted or has left the namespace, even if its index is in use again. */
bool weir_iface_is_gone(const struct weir_iface *iface);

/* True if the kernel has stopped its queues for want of a link. Takes no RTNL lock. */
bool weir_iface_is_stopped(const struct weir_iface *iface);

/* The last three also serve one that is not claimed. */

/* Passes a struct of linux/ethtool.h to the interface. */
int weir_iface_ethtool(const struct weir_iface *iface, void *request);

/* In Mbit/s, or 0 if it is unknown. */
uint32_t weir_iface_speed(const struct weir_iface *iface);

/* An interface that does not say has one of each. */
struct weir_iface_queues {
	unsigned rx, tx;
};
struct weir_iface_queues weir_iface_queues(const struct weir_iface *iface);
