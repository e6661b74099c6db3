/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The doctor's checks of what a NIC does to a wire on its own, out of weir's sight. An LLDP
 * agent in its firmware swallows the neighbours' LLDP frames. Pause frames move the queue into
 * the neighbour or the NIC, where weir cannot choose what is lost.
 */
#include "bpf/weirctl/doctor_checks.h"

#include "core/base/util.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* The ioctl gives the values of a driver's private flags in one word. */
#define PRIVATE_FLAGS_MAX 32

static const struct {
	const char *name;
	bool value_when_running;
} lldp_flags[] = {
	{ "disable-fw-lldp", false }, /* i40e */
	{ "fw-lldp-agent", true },    /* ice */
};

/*
 * These refuse a command that changes the negotiation of pauses. Others, such as ixgbe, ignore
 * `rx off tx off` for as long as it is on.
 */
static const char *const fixed_autoneg_drivers[] = { "i40e", "ice", "hinic", "hns3" };

struct nic {
	int fd;
	const char *interface;
	struct ethtool_drvinfo info;
};

static bool ask_driver(const struct nic *nic, void *data)
{
	struct ifreq request = { .ifr_data = data };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", nic->interface);
	return ioctl(nic->fd, SIOCETHTOOL, &request) >= 0;
}

static void check_lldp_flag(struct doctor *doctor, const struct nic *nic, const char *name,
			    bool value)
{
	char fix[DOCTOR_TEXT_SIZE];

	for (size_t i = 0; i < WEIR_LENGTH(lldp_flags); i++) {
		const bool running = value == lldp_flags[i].value_when_running;

		if (strncmp(name, lldp_flags[i].name, ETH_GSTRING_LEN) != 0)
			continue;
		snprintf(fix, sizeof(fix), "ethtool --set-priv-flags %s %s %s", nic->interface,
			 lldp_flags[i].name, value ? "off" : "on");
		doctor_record(doctor, "lldp", running ? ADVICE : OK, fix,
			      "the firmware's LLDP agent on %s is %s", nic->interface,
			      running ? "on, and swallows LLDP frames" : "off");
	}
}

static void check_lldp(struct doctor *doctor, const struct nic *nic)
{
	const size_t n_flags = nic->info.n_priv_flags;
	struct ethtool_gstrings *names = calloc(1, sizeof(*names) + n_flags * ETH_GSTRING_LEN);
	struct ethtool_value flags = { .cmd = ETHTOOL_GPFLAGS };

	if (!names)
		return;
	names->cmd = ETHTOOL_GSTRINGS;
	names->string_set = ETH_SS_PRIV_FLAGS;
	names->len = n_flags;
	if (n_flags && ask_driver(nic, names) && ask_driver(nic, &flags))
		for (size_t bit = 0; bit < WEIR_MIN(n_flags, PRIVATE_FLAGS_MAX); bit++)
			check_lldp_flag(doctor, nic, (char *)names->data + bit * ETH_GSTRING_LEN,
					flags.data >> bit & 1);
	free(names);
}

static bool has_fixed_autoneg(const struct nic *nic)
{
	for (size_t i = 0; i < WEIR_LENGTH(fixed_autoneg_drivers); i++)
		if (!strcmp(nic->info.driver, fixed_autoneg_drivers[i]))
			return true;
	return false;
}

static void check_pause(struct doctor *doctor, const struct nic *nic)
{
	struct ethtool_pauseparam pause = { .cmd = ETHTOOL_GPAUSEPARAM };
	char fix[DOCTOR_TEXT_SIZE];

	if (!ask_driver(nic, &pause))
		return;
	snprintf(fix, sizeof(fix), "ethtool -A %s %srx off tx off", nic->interface,
		 pause.autoneg && !has_fixed_autoneg(nic) ? "autoneg off " : "");
	if (pause.rx_pause || pause.tx_pause)
		doctor_record(doctor, "pause", ADVICE, fix,
			      "%s %s pause frames, so a queue can form out of weir's reach",
			      nic->interface,
			      !pause.rx_pause  ? "sends"
			      : pause.tx_pause ? "sends and obeys"
					       : "obeys");
	else
		doctor_record(doctor, "pause", OK, fix, "%s uses no pause frames", nic->interface);
}

void doctor_check_nic(struct doctor *doctor, const char *interface)
{
	struct nic nic = { .fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0),
			   .interface = interface,
			   .info.cmd = ETHTOOL_GDRVINFO };

	if (nic.fd < 0)
		return;
	if (ask_driver(&nic, &nic.info)) {
		check_lldp(doctor, &nic);
		check_pause(doctor, &nic);
	}
	close(nic.fd);
}
