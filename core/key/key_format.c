/* SPDX-License-Identifier: BSD-3-Clause */
/* Keys as text, for people. */
#include "core/key/key.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Appends to a text of WEIR_KEY_TEXT_SIZE. A leading space is left out at its start. */
WEIR_PRINTF(2, 3) static void add(char *text, const char *format, ...)
{
	const size_t used = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + used, WEIR_KEY_TEXT_SIZE - used, format + (!used && *format == ' '), args);
	va_end(args);
}

static void add_proto(char *text, uint8_t proto)
{
	static const char *const names[256] = {
		[1] = "icmp",  [2] = "igmp",   [6] = "tcp",    [17] = "udp",      [33] = "dccp",
		[47] = "gre",  [50] = "esp",   [51] = "ah",    [58] = "icmp6",    [89] = "ospf",
		[103] = "pim", [112] = "vrrp", [132] = "sctp", [136] = "udplite",
	};

	if (names[proto])
		add(text, " %s", names[proto]);
	else
		add(text, " proto %u", proto);
}

/* side is 0 for the source and 1 for the destination. What the key leaves out is a star. */
static void add_endpoint(char *text, const struct weir_key_spec *spec, const struct weir_key *key,
			 unsigned side)
{
	const bool ipv6 = (key->words[0] >> WEIR_KEY_KIND_SHIFT & 3) == WEIR_PACKET_IPV6;
	const bool sorted = spec->parts & (WEIR_KEY_CONNECTION | WEIR_KEY_HOSTS);
	const unsigned stored = side ^ !!(key->words[0] & WEIR_KEY_REVERSED);
	const unsigned port_side = spec->parts & WEIR_KEY_CONNECTION ? stored : side;
	const uint16_t port = weir_be16(key->words[0] >> 16 * port_side);

	if (sorted || spec->parts & WEIR_KEY_SRC_IP << side) {
		const struct weir_key_host_bits bits =
			side ? spec->dst_host_bits : spec->src_host_bits;
		const unsigned host_bits = sorted ? 0 : ipv6 ? bits.ipv6 : bits.ipv4;
		const unsigned bytes = ipv6 ? 16 : 4;
		char address[INET6_ADDRSTRLEN];

		inet_ntop(ipv6 ? AF_INET6 : AF_INET,
			  (const uint8_t *)&key->words[1] + stored * bytes, address,
			  sizeof(address));
		add(text, ipv6 && port ? " [%s]" : " %s", address);
		if (host_bits)
			add(text, "/%u", bytes * 8 - host_bits);
	} else {
		add(text, " *");
	}
	if (port)
		add(text, ":%u", port);
}

static void add_ip(char *text, const struct weir_key_spec *spec, const struct weir_key *key)
{
	const unsigned src = WEIR_KEY_SRC_IP | WEIR_KEY_SRC_PORT;
	const unsigned dst = WEIR_KEY_DST_IP | WEIR_KEY_DST_PORT;
	const unsigned both = WEIR_KEY_CONNECTION | WEIR_KEY_HOSTS;

	if (spec->parts & (WEIR_KEY_CONNECTION | WEIR_KEY_PROTO))
		add_proto(text, key->words[0] >> WEIR_KEY_PROTO_SHIFT);
	if (!(spec->parts & (src | dst | both)))
		return;
	add_endpoint(text, spec, key, 0);
	if (!(spec->parts & (dst | both)))
		return;
	add(text, spec->parts & both && !(spec->parts & (WEIR_KEY_SRC_IP | WEIR_KEY_DST_IP))
			  ? " <>"
			  : " >");
	add_endpoint(text, spec, key, 1);
}

static void add_link(char *text, const struct weir_key_spec *spec, const struct weir_key *key)
{
	const unsigned type = key->words[0] >> WEIR_KEY_TYPE_SHIFT;

	if (type == WEIR_ETHER_ARP || type == WEIR_ETHER_LLC)
		add(text, type == WEIR_ETHER_ARP ? " arp" : " llc");
	else
		add(text, " ether 0x%04x", type);
	for (unsigned side = 0; side < 2; side++) {
		const uint8_t *mac = (const uint8_t *)&key->words[1 + side];

		if (side)
			add(text, weir_key_spec_is_symmetric(spec) ? " <>" : " >");
		for (unsigned i = 0; i < 6; i++)
			add(text, i ? ":%02x" : " %02x", mac[i]);
	}
}

static void add_vlans(char *text, uint64_t ids)
{
	const char *before = "";

	add(text, " vlan ");
	for (int i = WEIR_VLAN_TAGS_MAX - 1; i >= 0; i--) {
		const uint64_t outer = ids >> i * WEIR_VLAN_ID_BITS;

		if (outer || i == 0) {
			add(text, "%s%u", before, (unsigned)outer & 0xfff);
			before = ".";
		}
	}
}

/* In quotes if it looks like a name, such as a ticker symbol; otherwise in hexadecimal. */
static void add_payload(char *text, const uint8_t *bytes, unsigned length)
{
	bool printable = true;

	for (unsigned i = 0; i < length; i++)
		printable &= bytes[i] >= ' ' && bytes[i] <= '~' && !strchr("\"\\", bytes[i]);
	if (printable) {
		add(text, " payload \"%.*s\"", length, (const char *)bytes);
		return;
	}
	add(text, " payload 0x");
	for (unsigned i = 0; i < length; i++)
		add(text, "%02x", bytes[i]);
}

/* The flags are written as tcpdump does. */
static void add_details(char *text, unsigned parts, uint64_t word)
{
	if (parts & WEIR_KEY_DSCP)
		add(text, " dscp %u", (uint8_t)(word >> WEIR_KEY_DSCP_SHIFT));
	if (parts & WEIR_KEY_TCP_FLAGS) {
		add(text, " flags [%s", (uint8_t)word ? "" : "none");
		for (unsigned i = 0; i < 8; i++)
			add(text, "%.*s", (int)(word >> i & 1), &"FSRP.UEW"[i]);
		add(text, "]");
	}
	if (parts & WEIR_KEY_LENGTH)
		add(text, " length %u", (uint32_t)(word >> WEIR_KEY_LENGTH_SHIFT));
	if (parts & WEIR_KEY_TTL)
		add(text, " ttl %u", (uint8_t)(word >> WEIR_KEY_TTL_SHIFT));
}

const char *weir_key_format(const struct weir_key_spec *spec, const struct weir_key *key,
			    char text[WEIR_KEY_TEXT_SIZE])
{
	const struct weir_key_spec reduced = weir_key_spec_reduce(spec);
	const unsigned kind = key->words[0] >> WEIR_KEY_KIND_SHIFT & 3;
	const unsigned with_addresses =
		WEIR_KEY_CONNECTION | WEIR_KEY_HOSTS | WEIR_KEY_SRC_IP | WEIR_KEY_DST_IP;
	const uint64_t *next = &key->words[kind == WEIR_PACKET_IPV6   ? 5
					   : kind == WEIR_PACKET_LINK ? 3
								      : 2];

	*text = '\0';
	if (kind == WEIR_PACKET_LINK)
		add_link(text, &reduced, key);
	else if (kind == WEIR_PACKET_OPAQUE && reduced.parts & with_addresses)
		add(text, " unparsed");
	else
		add_ip(text, &reduced, key);

	if (key->words[0] & WEIR_KEY_HAS_VLANS)
		add_vlans(text, *next++);
	else if (spec->parts & WEIR_KEY_VLAN)
		add(text, " untagged");

	const uint8_t *payload = (const uint8_t *)next;

	for (unsigned i = 0; kind != WEIR_PACKET_LINK && i < spec->n_payloads; i++) {
		add_payload(text, payload, spec->payloads[i].length);
		payload += spec->payloads[i].length;
	}
	add_details(text, spec->parts, key->words[key->n_words - 1]);
	return text;
}
