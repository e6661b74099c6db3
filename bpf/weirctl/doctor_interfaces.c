/* SPDX-License-Identifier: BSD-3-Clause */
/* The doctor's checks of kernel interfaces. */
#include "bpf/weirctl/doctor_checks.h"

#include "cli/lockout.h"
#include "cli/offloads.h"

#include <net/if.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void check_offloads(struct doctor *doctor, const char *interface)
{
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	const unsigned offloads = weir_offloads_get(fd, interface);
	char fix[WEIR_OFFLOADS_COMMAND_SIZE];

	doctor_record(doctor, "offloads", offloads ? ADVICE : OK,
		      weir_offloads_command(interface, offloads, fix), "%s %s", interface,
		      offloads ? "merges frames; --inline stops that while it runs"
			       : "merges no frames");
	if (fd >= 0)
		close(fd);
}

/* Every host uses some interface, so that is a problem only for one that was named. */
static void check_lockout(struct doctor *doctor, const char *interface, bool named)
{
	char use[WEIR_LOCKOUT_TEXT_SIZE], fix[DOCTOR_TEXT_SIZE];
	struct weir_err err;

	snprintf(fix, sizeof(fix),
		 "to protect this host's own services, use --host %s; otherwise give --inline "
		 "other interfaces, or reach this host through another one",
		 interface);
	if (weir_lockout_find(interface, use, &err))
		doctor_record(doctor, "lockout", ADVICE, "look at `ip address` and `ip route`",
			      "%s", err.text);
	else if (use[0])
		doctor_record(doctor, "lockout", named ? PROBLEM : ADVICE, fix,
			      "%s, so --inline would cut the host off there", use);
	else if (named)
		doctor_record(doctor, "lockout", OK, "",
			      "%s carries no address or default route of this host", interface);
}

void doctor_check_interface(struct doctor *doctor, const char *interface, bool named)
{
	check_lockout(doctor, interface, named);
	check_offloads(doctor, interface);
	doctor_check_nic(doctor, interface);
}

void doctor_check_all_interfaces(struct doctor *doctor)
{
	struct if_nameindex *interfaces = if_nameindex();
	unsigned n = 0;

	for (struct if_nameindex *entry = interfaces; entry && entry->if_name; entry++)
		if (strcmp(entry->if_name, "lo") != 0) {
			doctor_check_interface(doctor, entry->if_name, false);
			n++;
		}
	if (interfaces)
		if_freenameindex(interfaces);
	if (!n)
		doctor_record(doctor, "offloads", OK, "", "there is no interface but loopback");
}
