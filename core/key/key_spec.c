/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/key/key_spec.h"

#include "core/key/key_layout.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define DIRECTED_PARTS (WEIR_KEY_SRC_IP | WEIR_KEY_DST_IP | WEIR_KEY_SRC_PORT | WEIR_KEY_DST_PORT)
#define QUOTED_MAX 64

/* In the order of enum weir_key_part, then the one that may be repeated. */
const char *const weir_key_part_names[] = {
	"flow", "connection", "hosts",     "src-ip", "dst-ip", "src-port", "dst-port", "proto",
	"vlan", "dscp",       "tcp-flags", "length", "ttl",    "payload",  NULL,
};
#define PAYLOAD_INDEX 13

/* One of the pieces between plus signs. */
struct part {
	const char *next, *end;
	char quoted[QUOTED_MAX + 1];
};

/* Takes a separator and a decimal number of at most max. */
static bool take_number(struct part *part, char separator, unsigned max, unsigned *value)
{
	if (part->next[0] != separator || !isdigit((unsigned char)part->next[1]))
		return false;
	*value = 0;
	for (part->next++; isdigit((unsigned char)*part->next); part->next++) {
		*value = *value * 10 + (*part->next - '0');
		if (*value > max)
			return false;
	}
	return true;
}

/* With seen, an earlier part named the same address, and the longer prefix counts. */
static int parse_prefix(struct part *part, bool seen, struct weir_key_host_bits *host_bits,
			struct weir_err *err)
{
	unsigned ipv4 = 32, ipv6 = 128;

	if ((part->next < part->end && !take_number(part, '/', 32, &ipv4)) ||
	    (part->next < part->end && !take_number(part, '/', 128, &ipv6)) ||
	    part->next < part->end)
		return weir_fail(
			err, -EINVAL,
			"bad prefix in key '%s': give /0 to /32 for IPv4, then /0 to /128 for IPv6, as in src-ip/24/64",
			part->quoted);
	host_bits->ipv4 = seen ? WEIR_MIN(host_bits->ipv4, 32 - ipv4) : 32 - ipv4;
	host_bits->ipv6 = seen ? WEIR_MIN(host_bits->ipv6, 128 - ipv6) : 128 - ipv6;
	return 0;
}

static int parse_payload(struct part *part, struct weir_key_spec *spec, struct weir_err *err)
{
	unsigned offset, length, at = 0;

	if (!take_number(part, ':', WEIR_KEY_PAYLOAD_END_MAX, &offset) ||
	    !take_number(part, ':', WEIR_KEY_PAYLOAD_BYTES_MAX, &length) || length == 0 ||
	    offset + length > WEIR_KEY_PAYLOAD_END_MAX || part->next < part->end)
		return weir_fail(
			err, -EINVAL,
			"bad key '%s': payload:OFFSET:LENGTH takes 1 to %d bytes from the first %d",
			part->quoted, WEIR_KEY_PAYLOAD_BYTES_MAX, WEIR_KEY_PAYLOAD_END_MAX);

	unsigned total = length;

	for (unsigned i = 0; i < spec->n_payloads; i++) {
		const struct weir_key_payload *other = &spec->payloads[i];

		if (offset < other->offset + other->length && other->offset < offset + length)
			return weir_fail(err, -EINVAL, "key '%s' overlaps payload:%u:%u",
					 part->quoted, other->offset, other->length);
		at += other->offset < offset;
		total += other->length;
	}
	if (spec->n_payloads == WEIR_KEY_PAYLOADS_MAX || total > WEIR_KEY_PAYLOAD_BYTES_MAX)
		return weir_fail(
			err, -EINVAL,
			"'%s' is too much: a key holds at most %d payload parts and %d payload bytes",
			part->quoted, WEIR_KEY_PAYLOADS_MAX, WEIR_KEY_PAYLOAD_BYTES_MAX);
	for (unsigned i = spec->n_payloads++; i > at; i--)
		spec->payloads[i] = spec->payloads[i - 1];
	spec->payloads[at] = (struct weir_key_payload){ offset, length };
	return 0;
}

static int parse_part(const char *text, size_t length, struct weir_key_spec *spec,
		      struct weir_err *err)
{
	const size_t name_length = strcspn(text, "+/:");
	struct part part = { .next = text + name_length, .end = text + length };

	memcpy(part.quoted, text, WEIR_MIN(length, QUOTED_MAX));
	for (unsigned i = 0; weir_key_part_names[i]; i++) {
		const char *name = weir_key_part_names[i];
		const unsigned bit = 1U << i;
		const bool seen = spec->parts & bit;

		if (strlen(name) != name_length || strncasecmp(name, text, name_length) != 0)
			continue;
		if (i == PAYLOAD_INDEX)
			return parse_payload(&part, spec, err);
		spec->parts |= bit;
		if (bit == WEIR_KEY_SRC_IP)
			return parse_prefix(&part, seen, &spec->src_host_bits, err);
		if (bit == WEIR_KEY_DST_IP)
			return parse_prefix(&part, seen, &spec->dst_host_bits, err);
		if (part.next == part.end)
			return 0;
	}
	return weir_fail(
		err, -EINVAL,
		"unknown key '%s': use flow, connection, hosts, src-ip, dst-ip, src-port, dst-port, proto, vlan, dscp, tcp-flags, length, ttl or payload:OFFSET:LENGTH, joined by +",
		part.quoted);
}

int weir_key_spec_parse(const char *text, struct weir_key_spec *spec, struct weir_err *err)
{
	struct weir_key_spec parsed = { 0 };

	for (const char *part = text;; part++) {
		const size_t length = strcspn(part, "+");

		if (length == 0)
			return weir_fail(err, -EINVAL, "key '%.*s' has an empty part", QUOTED_MAX,
					 text);
		const int ret = parse_part(part, length, &parsed, err);

		if (ret)
			return ret;
		part += length;
		if (!*part)
			break;
	}
	*spec = parsed;
	return 0;
}

static char *format_prefix(char *out, struct weir_key_host_bits host_bits)
{
	if (host_bits.ipv4 || host_bits.ipv6)
		out += sprintf(out, "/%d", 32 - host_bits.ipv4);
	if (host_bits.ipv6)
		out += sprintf(out, "/%d", 128 - host_bits.ipv6);
	return out;
}

const char *weir_key_spec_format(const struct weir_key_spec *spec,
				 char text[WEIR_KEY_SPEC_TEXT_SIZE])
{
	char *out = text;

	*out = '\0';
	for (unsigned i = 0; i < PAYLOAD_INDEX; i++) {
		const unsigned bit = 1U << i;

		if (!(spec->parts & bit))
			continue;
		out += sprintf(out, "%s%s", out == text ? "" : "+", weir_key_part_names[i]);
		if (bit == WEIR_KEY_SRC_IP)
			out = format_prefix(out, spec->src_host_bits);
		if (bit == WEIR_KEY_DST_IP)
			out = format_prefix(out, spec->dst_host_bits);
	}
	for (unsigned i = 0; i < spec->n_payloads; i++)
		out += sprintf(out, "%spayload:%u:%u", out == text ? "" : "+",
			       spec->payloads[i].offset, spec->payloads[i].length);
	return text;
}

struct weir_key_spec weir_key_spec_reduce(const struct weir_key_spec *spec)
{
	struct weir_key_spec reduced = *spec;

	if (spec->parts & WEIR_KEY_FLOW) {
		reduced.parts = DIRECTED_PARTS | WEIR_KEY_PROTO | WEIR_KEY_VLAN |
				(spec->parts & WEIR_KEY_DETAILS);
		reduced.src_host_bits = reduced.dst_host_bits = (struct weir_key_host_bits){ 0 };
	} else if (spec->parts & WEIR_KEY_CONNECTION) {
		reduced.parts &= ~(WEIR_KEY_HOSTS | WEIR_KEY_PROTO);
	}
	return reduced;
}

bool weir_key_spec_equal(const struct weir_key_spec *a, const struct weir_key_spec *b)
{
	const struct weir_key_spec left = weir_key_spec_reduce(a), right = weir_key_spec_reduce(b);

	_Static_assert(sizeof(left) == 8 + sizeof(left.payloads), "a spec has no padding");
	return memcmp(&left, &right, sizeof(left)) == 0;
}

static bool is_as_fine(struct weir_key_host_bits fine, struct weir_key_host_bits coarse)
{
	return fine.ipv4 <= coarse.ipv4 && fine.ipv6 <= coarse.ipv6;
}

bool weir_key_spec_implies(const struct weir_key_spec *fine, const struct weir_key_spec *coarse)
{
	if (coarse->n_payloads)
		return weir_key_spec_equal(fine, coarse);
	if (fine->parts & WEIR_KEY_FLOW)
		return !(coarse->parts & ~fine->parts & WEIR_KEY_DETAILS);
	return weir_key_spec_equal(fine, coarse) ||
	       (!(coarse->parts & ~fine->parts) &&
		(!(coarse->parts & WEIR_KEY_SRC_IP) ||
		 is_as_fine(fine->src_host_bits, coarse->src_host_bits)) &&
		(!(coarse->parts & WEIR_KEY_DST_IP) ||
		 is_as_fine(fine->dst_host_bits, coarse->dst_host_bits)));
}

bool weir_key_spec_is_symmetric(const struct weir_key_spec *spec)
{
	return !(spec->parts & (WEIR_KEY_FLOW | DIRECTED_PARTS)) &&
	       !weir_key_spec_splits_flows(spec);
}
