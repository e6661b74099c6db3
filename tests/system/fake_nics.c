/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded into a program, this answers the ethtool ioctls for private flags and pause frames
 * as Linux's i40e, ice and ixgbe do. An interface is one of those if the folder $WEIR_NICS has
 * a file of its name, which holds its state: "DRIVER FLAGS AUTONEG RX TX".
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/ethtool.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define ORIGINAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static const struct driver {
	const char *name;
	bool fixed_autoneg;
	unsigned n_flags;
	char flags[10][ETH_GSTRING_LEN];
} drivers[] = {
	{ "i40e",
	  true,
	  10,
	  { "MFP", "total-port-shutdown", "LinkPolling", "flow-director-atr", "veb-stats",
	    "hw-atr-eviction", "link-down-on-close", "legacy-rx", "disable-source-pruning",
	    "disable-fw-lldp" } },
	{ "ice", true, 3, { "link-down-on-close", "fw-lldp-agent", "legacy-rx" } },
	{ "ixgbe", false, 1, { "legacy-rx" } },
};

struct nic {
	const struct driver *driver;
	unsigned flags;
	struct ethtool_pauseparam pause;
};

static bool load(const char *path, struct nic *nic)
{
	FILE *file = fopen(path, "re");
	char name[16];

	if (!file)
		return false;
	if (fscanf(file, "%15s %u %u %u %u", name, &nic->flags, &nic->pause.autoneg,
		   &nic->pause.rx_pause, &nic->pause.tx_pause) != 5)
		abort();
	fclose(file);
	for (size_t i = 0; i < sizeof(drivers) / sizeof(*drivers); i++)
		if (!strcmp(name, drivers[i].name))
			nic->driver = &drivers[i];
	return nic->driver;
}

static void save(const char *path, const struct nic *nic)
{
	FILE *file = fopen(path, "we");

	if (!file)
		abort();
	fprintf(file, "%s %u %u %u %u", nic->driver->name, nic->flags, nic->pause.autoneg,
		nic->pause.rx_pause, nic->pause.tx_pause);
	fclose(file);
}

static bool set_pause(struct nic *nic, const struct ethtool_pauseparam *wanted)
{
	if (nic->driver->fixed_autoneg && wanted->autoneg != nic->pause.autoneg)
		return false;
	nic->pause = *wanted;
	if (!nic->driver->fixed_autoneg && wanted->autoneg)
		nic->pause.rx_pause = nic->pause.tx_pause = 1;
	return true;
}

/* Returns false for what the driver does not support. */
static bool answer(struct nic *nic, void *data)
{
	const struct driver *driver = nic->driver;
	struct ethtool_drvinfo *info = data;
	struct ethtool_sset_info *sets = data;
	struct ethtool_gstrings *strings = data;
	struct ethtool_value *value = data;

	switch (value->cmd) {
	case ETHTOOL_GDRVINFO:
		snprintf(info->driver, sizeof(info->driver), "%s", driver->name);
		info->n_priv_flags = driver->n_flags;
		return true;
	case ETHTOOL_GSSET_INFO:
		if (sets->sset_mask != 1 << ETH_SS_PRIV_FLAGS)
			return false;
		sets->data[0] = driver->n_flags;
		return true;
	case ETHTOOL_GSTRINGS:
		if (strings->string_set != ETH_SS_PRIV_FLAGS)
			return false;
		strings->len = driver->n_flags;
		memcpy(strings->data, driver->flags, driver->n_flags * sizeof(*driver->flags));
		return true;
	case ETHTOOL_GPFLAGS:
		value->data = nic->flags;
		return true;
	case ETHTOOL_SPFLAGS:
		nic->flags = value->data;
		return true;
	case ETHTOOL_GPAUSEPARAM:
		memcpy(data, &nic->pause, sizeof(nic->pause));
		return true;
	case ETHTOOL_SPAUSEPARAM:
		return set_pause(nic, data);
	default:
		return false;
	}
}

int ioctl(int fd, unsigned long request, ...)
{
	struct nic nic = { .pause.cmd = ETHTOOL_GPAUSEPARAM };
	struct ifreq *argument;
	char path[PATH_MAX];
	va_list args;

	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);
	if (request != SIOCETHTOOL)
		return ORIGINAL(ioctl)(fd, request, argument);
	snprintf(path, sizeof(path), "%s/%s", getenv("WEIR_NICS"), argument->ifr_name);
	if (!load(path, &nic))
		return ORIGINAL(ioctl)(fd, request, argument);
	if (!answer(&nic, argument->ifr_data)) {
		errno = EOPNOTSUPP;
		return -1;
	}
	save(path, &nic);
	return 0;
}

/* Without generic netlink, the ethtool program uses the ioctls too. */
int socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && protocol == NETLINK_GENERIC) {
		errno = EPROTONOSUPPORT;
		return -1;
	}
	return ORIGINAL(socket)(domain, type, protocol);
}
