/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/pcapng_advice.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* The link types that weir parses, the most wanted first, as Wireshark's tools call them. */
static const struct encapsulation {
	uint16_t link_type;
	unsigned number;
	const char *name, *description;
} encapsulations[] = {
	{ 1, 1, "ether", "Ethernet" },
	{ 113, 25, "linux-sll", "Linux cooked v1" },
	{ 276, 210, "linux-sll2", "Linux cooked v2" },
	{ 101, 7, "rawip", "raw IP" },
	{ 228, 129, "rawip4", "raw IPv4" },
	{ 229, 130, "rawip6", "raw IPv6" },
	{ 0, 15, "null", "BSD loopback" },
	{ 108, 174, "loop", "OpenBSD loopback" },
};

static const struct encapsulation *encapsulation_of(const struct weir_pcapng_filter *filter)
{
	for (size_t i = 0; i < WEIR_LENGTH(encapsulations); i++)
		if (encapsulations[i].link_type == filter->first.link_type ||
		    encapsulations[i].link_type == filter->other.link_type)
			return &encapsulations[i];
	return NULL;
}

static const char *difference_of(enum weir_pcapng_end end)
{
	if (end == WEIR_PCAPNG_LINK_TYPES)
		return "link types";
	return end == WEIR_PCAPNG_SNAP_LENGTHS ? "snap lengths" : "byte orders";
}

/*
 * The commands go round three limits of Wireshark 4.0. It reads neither xz nor bzip2. Without
 * -T, editcap refuses a file that merely lists an interface of another type. And tshark
 * confuses the interfaces of different sections when it writes.
 */
int weir_pcapng_advise(const struct weir_pcapng_filter *filter, const struct weir_input *input,
		       struct weir_err *err)
{
	const struct encapsulation *kind = encapsulation_of(filter);
	const char *compression = weir_input_compression(input);
	const char *file = compression ? "-" : "FILE", *operand = compression ? "" : " FILE";
	char pipe[32] = "";

	if (compression)
		snprintf(pipe, sizeof(pipe), "%s -dc < FILE | ", compression);
	if (kind && filter->surveyed && filter->end != WEIR_PCAPNG_LINK_TYPES)
		weir_err_set(err, "convert it with: %seditcap -T %s -F nsecpcap %s NEW.pcap", pipe,
			     kind->name, file);
	else if (filter->section_at)
		weir_err_set(err,
			     "split it between its sections first: "
			     "%shead -c %" PRIu64 "%s > PART1.pcapng; %stail -c +%" PRIu64
			     "%s > PART2.pcapng",
			     pipe, filter->section_at, operand, pipe, filter->section_at + 1,
			     operand);
	else if (kind)
		weir_err_set(err,
			     "split it first. For its %s packets: "
			     "%stshark -r %s -Y 'frame.encap_type == %u' -w - | "
			     "editcap -T %s -F nsecpcap - PART.pcap",
			     kind->description, pipe, file, kind->number, kind->name);
	else
		weir_err_set(err,
			     "split it first. For the packets of its first busy interface: "
			     "%stshark -r %s -Y 'frame.interface_id == %u' -w PART.pcapng",
			     pipe, file, filter->first.id);
	weir_err_prefix(err, "%s mixes %s; ", input->name, difference_of(filter->end));
	return -EPROTO;
}
