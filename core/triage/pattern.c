/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/triage/pattern.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>

static struct weir_range exactly(uint16_t value)
{
	return (struct weir_range){ value, value, true };
}

struct weir_pattern weir_pattern_of_kind(const struct weir_sample *sample)
{
	const uint16_t *const traits = sample->traits;
	struct weir_pattern pattern = { .terms = {
						[WEIR_TRAIT_WRAPPING] =
							exactly(traits[WEIR_TRAIT_WRAPPING]),
						[WEIR_TRAIT_VERSION] =
							exactly(traits[WEIR_TRAIT_VERSION]),
						[WEIR_TRAIT_EXTENSION] =
							exactly(traits[WEIR_TRAIT_EXTENSION]),
					} };

	if (traits[WEIR_TRAIT_VERSION] == 4 && traits[WEIR_TRAIT_FRAGMENT] == WEIR_FRAGMENT_LATER)
		pattern.terms[WEIR_TRAIT_FRAGMENT] = exactly(WEIR_FRAGMENT_LATER);
	return pattern;
}

/* Of a term that is one value; -1 if it is not given. */
static int value_of(const struct weir_pattern *pattern, enum weir_trait trait)
{
	return pattern->terms[trait].given ? pattern->terms[trait].least : -1;
}

static bool is_ipv6(const struct weir_pattern *pattern)
{
	return value_of(pattern, WEIR_TRAIT_VERSION) == 6;
}

/* The protocol, if its header follows IP's directly; otherwise -1. */
static int transport_of(const struct weir_pattern *pattern)
{
	if (!value_of(pattern, WEIR_TRAIT_VERSION) || value_of(pattern, WEIR_TRAIT_EXTENSION) ||
	    value_of(pattern, WEIR_TRAIT_FRAGMENT) == WEIR_FRAGMENT_LATER)
		return -1;
	return value_of(pattern, WEIR_TRAIT_PROTO);
}

bool weir_pattern_may_add(const struct weir_pattern *pattern, enum weir_trait trait)
{
	const int version = value_of(pattern, WEIR_TRAIT_VERSION);
	const int extension = value_of(pattern, WEIR_TRAIT_EXTENSION);
	const int transport = transport_of(pattern);

	if (pattern->terms[trait].given)
		return false;
	switch (trait) {
	case WEIR_TRAIT_LENGTH:
		return true;
	case WEIR_TRAIT_PROTO:
		return !extension || (version == 6 && extension == 256 + WEIR_PROTO_FRAGMENT);
	case WEIR_TRAIT_SRC_PORT:
	case WEIR_TRAIT_DST_PORT:
		return transport == WEIR_PROTO_TCP || transport == WEIR_PROTO_UDP;
	case WEIR_TRAIT_FLAGS:
		return transport == WEIR_PROTO_TCP ||
		       transport == (version == 6 ? WEIR_PROTO_ICMPV6 : WEIR_PROTO_ICMP);
	case WEIR_TRAIT_WINDOW:
	case WEIR_TRAIT_TCP_WORDS:
		return transport == WEIR_PROTO_TCP;
	case WEIR_TRAIT_FRAGMENT:
		return version == 4;
	case WEIR_TRAIT_SRC_LOW:
		return pattern->terms[WEIR_TRAIT_SRC_HIGH].given;
	case WEIR_TRAIT_SRC_HIGH:
	case WEIR_TRAIT_TTL:
	case WEIR_TRAIT_DSCP:
		return version;
	default:
		return false;
	}
}

bool weir_pattern_takes_range(enum weir_trait trait)
{
	return trait == WEIR_TRAIT_LENGTH || trait == WEIR_TRAIT_TTL ||
	       trait == WEIR_TRAIT_WINDOW || trait == WEIR_TRAIT_SRC_PORT ||
	       trait == WEIR_TRAIT_DST_PORT;
}

/* The text for malformed IP is its EtherType, which holds for all of that IP. */
static bool covers_ip_of(const struct weir_pattern *pattern, const struct weir_sample *sample)
{
	const uint16_t version = sample->traits[WEIR_TRAIT_VERSION];

	return version && !value_of(pattern, WEIR_TRAIT_VERSION) &&
	       value_of(pattern, WEIR_TRAIT_PROTO) ==
		       (version == 4 ? WEIR_ETHER_IPV4 : WEIR_ETHER_IPV6);
}

bool weir_pattern_matches(const struct weir_pattern *pattern, const struct weir_sample *sample)
{
	const bool by_type = covers_ip_of(pattern, sample);

	for (unsigned trait = 0; trait < WEIR_TRAITS; trait++) {
		const struct weir_range *const term = &pattern->terms[trait];

		if (by_type && trait != WEIR_TRAIT_LENGTH && trait != WEIR_TRAIT_WRAPPING)
			continue;
		if (term->given &&
		    (sample->traits[trait] < term->least || sample->traits[trait] > term->most))
			return false;
	}
	return !memcmp(sample->destination, pattern->destination, pattern->destination_bytes);
}

/* Writing. */

WEIR_PRINTF(2, 3) static void add(char *text, const char *format, ...)
{
	size_t used = strlen(text);
	va_list args;

	if (used)
		used += snprintf(text + used, WEIR_PATTERN_TEXT_SIZE - used, " and ");
	va_start(args, format);
	if (used < WEIR_PATTERN_TEXT_SIZE)
		vsnprintf(text + used, WEIR_PATTERN_TEXT_SIZE - used, format, args);
	va_end(args);
}

static void add_wrapping(char *text, unsigned wrapping)
{
	for (unsigned i = 0; i < wrapping % WEIR_WRAP_PPPOE; i++)
		add(text, "vlan");
	if (wrapping & WEIR_WRAP_PPPOE)
		add(text, "pppoes");
	for (unsigned i = 0; i < wrapping / WEIR_WRAP_MPLS; i++)
		add(text, "mpls");
}

static void add_protocol(char *text, const struct weir_pattern *pattern)
{
	const int extension = value_of(pattern, WEIR_TRAIT_EXTENSION);
	const int proto = value_of(pattern, WEIR_TRAIT_PROTO);
	const bool ipv6 = is_ipv6(pattern);
	const char *const next_header = ipv6 ? "ip6[6]" : "ip[9]";

	if (!value_of(pattern, WEIR_TRAIT_VERSION)) {
		if (proto >= WEIR_ETHER_TYPE_MIN)
			add(text, "ether proto 0x%04x", proto);
		else
			add(text, "not ip and not ip6");
		return;
	}
	add(text, ipv6 ? "ip6" : "ip");
	if (extension)
		add(text, "%s == %d", next_header, extension - 256);
	if (proto == WEIR_PROTO_TCP || proto == WEIR_PROTO_UDP)
		add(text, proto == WEIR_PROTO_TCP ? "tcp" : "udp");
	else if (proto == (ipv6 ? WEIR_PROTO_ICMPV6 : WEIR_PROTO_ICMP))
		add(text, ipv6 ? "icmp6" : "icmp");
	else if (proto >= 0)
		add(text, "%s == %d", extension ? "ip6[40]" : next_header, proto);
}

static void add_fragment(char *text, int state)
{
	static const char *const tests[] = {
		[WEIR_FRAGMENT_NONE] = "ip[6:2] & 0x7fff == 0",
		[WEIR_FRAGMENT_FORBIDDEN] = "ip[6:2] & 0x7fff == 0x4000",
		[WEIR_FRAGMENT_FIRST] = "ip[6:2] & 0x3fff == 0x2000",
		[WEIR_FRAGMENT_LATER] = "ip[6:2] & 0x1fff != 0",
	};

	if (state >= 0)
		add(text, "%s", tests[state]);
}

static void add_flags(char *text, const struct weir_pattern *pattern)
{
	static const char *const names[] = {
		"fin", "syn", "rst", "push", "ack", "urg", "ece", "cwr"
	};
	const int flags = value_of(pattern, WEIR_TRAIT_FLAGS);
	char named[WEIR_LENGTH(names) * sizeof("|tcp-push")] = "|0", *end = named;

	if (flags < 0)
		return;
	for (unsigned i = 0; i < WEIR_LENGTH(names); i++)
		if (flags >> i & 1)
			end += sprintf(end, "|tcp-%s", names[i]);
	if (transport_of(pattern) == WEIR_PROTO_TCP)
		add(text, "%s == %s", is_ipv6(pattern) ? "ip6[53]" : "tcp[tcpflags]", named + 1);
	else
		add(text, "%s == %d", is_ipv6(pattern) ? "ip6[40]" : "icmp[icmptype]", flags);
}

static void add_prefix(char *text, const char *side, bool ipv6, const uint8_t *prefix,
		       unsigned bytes)
{
	char written[INET6_ADDRSTRLEN];
	uint8_t address[16] = { 0 };

	memcpy(address, prefix, bytes);
	inet_ntop(ipv6 ? AF_INET6 : AF_INET, address, written, sizeof(written));
	if (bytes == (ipv6 ? 16 : 4))
		add(text, "%s host %s", side, written);
	else if (bytes)
		add(text, "%s net %s/%u", side, written, 8 * bytes);
}

static void add_source(char *text, const struct weir_pattern *pattern)
{
	const struct weir_range *const high = &pattern->terms[WEIR_TRAIT_SRC_HIGH];
	const struct weir_range *const low = &pattern->terms[WEIR_TRAIT_SRC_LOW];
	const uint8_t prefix[] = { high->least >> 8, high->least, low->least >> 8, low->least };

	add_prefix(text, "src", is_ipv6(pattern), prefix, 2 * (high->given + low->given));
}

static void add_ports(char *text, const char *side, struct weir_range range)
{
	if (range.given && range.least == range.most)
		add(text, "%s port %u", side, range.least);
	else if (range.given)
		add(text, "%s portrange %u-%u", side, range.least, range.most);
}

static void add_range(char *text, const char *subject, struct weir_range range)
{
	if (range.given && range.least == range.most)
		add(text, "%s == %u", subject, range.least);
	else if (range.given)
		add(text, "%s >= %u and %s <= %u", subject, range.least, subject, range.most);
}

void weir_pattern_format(const struct weir_pattern *pattern, char text[WEIR_PATTERN_TEXT_SIZE])
{
	const struct weir_range *const terms = pattern->terms;
	const bool ipv6 = is_ipv6(pattern);

	*text = '\0';
	add_wrapping(text, terms[WEIR_TRAIT_WRAPPING].least);
	add_protocol(text, pattern);
	add_fragment(text, value_of(pattern, WEIR_TRAIT_FRAGMENT));
	add_flags(text, pattern);
	add_source(text, pattern);
	add_ports(text, "src", terms[WEIR_TRAIT_SRC_PORT]);
	add_prefix(text, "dst", ipv6, pattern->destination, pattern->destination_bytes);
	add_ports(text, "dst", terms[WEIR_TRAIT_DST_PORT]);
	add_range(text, "len", terms[WEIR_TRAIT_LENGTH]);
	add_range(text, ipv6 ? "ip6[7]" : "ip[8]", terms[WEIR_TRAIT_TTL]);
	add_range(text, ipv6 ? "ip6[54:2]" : "tcp[14:2]", terms[WEIR_TRAIT_WINDOW]);
	add_range(text, ipv6 ? "ip6[52] >> 4" : "tcp[12] >> 4", terms[WEIR_TRAIT_TCP_WORDS]);
	add_range(text, ipv6 ? "(ip6[0:2] & 0xfc0) >> 6" : "ip[1] >> 2", terms[WEIR_TRAIT_DSCP]);
}
