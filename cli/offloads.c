/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/offloads.h"

#include "core/base/util.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

/* Linux has about 64 features. It numbers them as it likes; only their names are fixed. */
#define FEATURES_MAX 512
#define BLOCKS_MAX (FEATURES_MAX / 32)

static const struct {
	const char *feature, *ethtool_name;
} harmful[] = {
	{ "rx-gro", "gro" },
	{ "rx-lro", "lro" }, /* WEIR_OFFLOAD_LRO */
	{ "rx-gro-hw", "rx-gro-hw" },
	{ "rx-fcs", "rx-fcs" },
	{ "rx-vlan-hw-parse", "rxvlan" },
	{ "rx-vlan-stag-hw-parse", "rx-vlan-stag-hw-parse" },
};

/* The last two. */
#define VLAN_OFFLOADS (3U << (WEIR_LENGTH(harmful) - 2))

static bool ethtool(int fd, const char *interface, void *data)
{
	struct ifreq request = { .ifr_data = data };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", interface);
	return ioctl(fd, SIOCETHTOOL, &request) >= 0;
}

/* Finds each one's bit among the kernel's features, or -1. Returns the blocks that those fill. */
static unsigned locate(int fd, const char *interface, int bits[WEIR_LENGTH(harmful)])
{
	union {
		struct ethtool_sset_info info;
		__u32 room[sizeof(struct ethtool_sset_info) / sizeof(__u32) + 1];
	} count = { .info = { .cmd = ETHTOOL_GSSET_INFO, .sset_mask = 1 << ETH_SS_FEATURES } };
	union {
		struct ethtool_gstrings set;
		char room[sizeof(struct ethtool_gstrings) + FEATURES_MAX * ETH_GSTRING_LEN];
	} names = { .set = { .cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_FEATURES } };

	if (!ethtool(fd, interface, &count) || count.info.data[0] > FEATURES_MAX ||
	    !ethtool(fd, interface, &names))
		return 0;
	for (unsigned i = 0; i < WEIR_LENGTH(harmful); i++) {
		bits[i] = -1;
		for (unsigned bit = 0; bit < names.set.len; bit++)
			if (!strncmp((char *)names.set.data + bit * ETH_GSTRING_LEN,
				     harmful[i].feature, ETH_GSTRING_LEN))
				bits[i] = bit;
	}
	return (names.set.len + 31) / 32;
}

static unsigned get_all(int fd, const char *interface)
{
	union {
		struct ethtool_gfeatures get;
		char room[sizeof(struct ethtool_gfeatures) +
			  BLOCKS_MAX * sizeof(struct ethtool_get_features_block)];
	} request = { .room = { 0 } };
	int bits[WEIR_LENGTH(harmful)];
	const unsigned n_blocks = locate(fd, interface, bits);
	unsigned offloads = 0;

	request.get.cmd = ETHTOOL_GFEATURES;
	request.get.size = n_blocks;
	if (!n_blocks || !ethtool(fd, interface, &request))
		return 0;
	for (unsigned i = 0; i < WEIR_LENGTH(harmful); i++)
		if (bits[i] >= 0 && request.get.features[bits[i] / 32].active >> bits[i] % 32 & 1)
			offloads |= 1U << i;
	return offloads;
}

unsigned weir_offloads_get(int fd, const char *interface)
{
	return get_all(fd, interface) & ~VLAN_OFFLOADS;
}

unsigned weir_offloads_get_vlan(int fd, const char *interface)
{
	return get_all(fd, interface) & VLAN_OFFLOADS;
}

void weir_offloads_set(int fd, const char *interface, unsigned offloads, bool on)
{
	union {
		struct ethtool_sfeatures set;
		char room[sizeof(struct ethtool_sfeatures) +
			  BLOCKS_MAX * sizeof(struct ethtool_set_features_block)];
	} request = { .room = { 0 } };
	int bits[WEIR_LENGTH(harmful)];
	const unsigned n_blocks = locate(fd, interface, bits);

	if (!n_blocks)
		return;
	request.set.cmd = ETHTOOL_SFEATURES;
	request.set.size = n_blocks;
	for (unsigned i = 0; i < WEIR_LENGTH(harmful); i++) {
		if (bits[i] < 0 || !(offloads >> i & 1))
			continue;
		request.set.features[bits[i] / 32].valid |= 1U << bits[i] % 32;
		request.set.features[bits[i] / 32].requested |= (unsigned)on << bits[i] % 32;
	}
	ethtool(fd, interface, &request);
}

const char *weir_offloads_command(const char *interface, unsigned offloads,
				  char command[WEIR_OFFLOADS_COMMAND_SIZE])
{
	int used = sprintf(command, "ethtool -K %.*s", IFNAMSIZ, interface);

	for (unsigned i = 0; i < WEIR_LENGTH(harmful); i++)
		if (offloads >> i & 1)
			used += sprintf(command + used, " %s off", harmful[i].ethtool_name);
	return command;
}
