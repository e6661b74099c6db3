/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/prefix/prefix.h"

#include "core/base/units.h"

#include <arpa/inet.h>
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned __int128 address_t;

struct weir_prefix weir_prefix_of_bytes(const uint8_t *bytes, bool ipv6, unsigned length)
{
	uint64_t words[2] = { 0 };

	memcpy(words, bytes, weir_address_bits(ipv6) / 8);
	return weir_prefix_cut(
		(struct weir_prefix){ be64toh(words[0]), be64toh(words[1]), .ipv6 = ipv6 }, length);
}

void weir_prefix_to_bytes(const struct weir_prefix *prefix, uint8_t *bytes)
{
	const uint64_t words[2] = { htobe64(prefix->high), htobe64(prefix->low) };

	memcpy(bytes, words, weir_address_bits(prefix->ipv6) / 8);
}

static bool parse_address(const char *text, size_t length, struct weir_prefix *address)
{
	const bool ipv6 = memchr(text, ':', length);
	char copy[INET6_ADDRSTRLEN];
	uint8_t bytes[16];

	if (length >= sizeof(copy))
		return false;
	*(char *)mempcpy(copy, text, length) = '\0';
	if (inet_pton(ipv6 ? AF_INET6 : AF_INET, copy, bytes) != 1)
		return false;
	*address = weir_prefix_of_bytes(bytes, ipv6, weir_address_bits(ipv6));
	return true;
}

static address_t number_of(const struct weir_prefix *prefix)
{
	return (address_t)prefix->high << 64 | prefix->low;
}

static address_t host_bits(unsigned length)
{
	return length < 128 ? ~(address_t)0 >> length : 0;
}

/* Takes the widest prefix that starts at `first` and ends by `last`, again and again. */
static int split_range(address_t first, address_t last, bool ipv6, struct weir_prefix *prefixes)
{
	int n = 0;

	last |= host_bits(weir_address_bits(ipv6));
	for (;;) {
		unsigned length = 0;

		while ((first & host_bits(length)) || (first | host_bits(length)) > last)
			length++;
		prefixes[n++] = (struct weir_prefix){ first >> 64, first, length, ipv6 };
		first |= host_bits(length);
		if (first++ == last)
			return n;
	}
}

int weir_prefix_parse(const char *text, struct weir_prefix prefixes[WEIR_RANGE_PREFIXES_MAX],
		      struct weir_err *err)
{
	const char *rest = text + strcspn(text, "/-");
	struct weir_prefix first, last = { 0 };
	uint64_t length;

	if (!parse_address(text, rest - text, &first) ||
	    (*rest == '-' && !parse_address(rest + 1, strlen(rest + 1), &last)))
		return weir_fail(
			err, -EINVAL,
			"'%.80s' is not an address, a prefix such as 192.0.2.0/24, or a range A-B",
			text);
	if (*rest == '-' && first.ipv6 != last.ipv6)
		return weir_fail(err, -EINVAL, "the range '%.80s' mixes IPv4 and IPv6", text);
	if (*rest == '-' && number_of(&first) > number_of(&last))
		return weir_fail(err, -EINVAL, "the range '%.80s' ends before it begins", text);
	if (*rest == '-')
		return split_range(number_of(&first), number_of(&last), first.ipv6, prefixes);
	length = first.length;
	if (*rest && weir_number_parse(rest + 1, 0, first.length, &length, err))
		return weir_fail(err, -EINVAL, "the length of '%.80s' is not from 0 to %u", text,
				 first.length);
	prefixes[0] = weir_prefix_cut(first, length);
	return 1;
}

struct weir_prefix_text weir_prefix_format(const struct weir_prefix *prefix)
{
	struct weir_prefix_text out;
	uint8_t bytes[16];

	weir_prefix_to_bytes(prefix, bytes);
	inet_ntop(prefix->ipv6 ? AF_INET6 : AF_INET, bytes, out.text, sizeof(out.text));
	if (!weir_prefix_is_address(prefix))
		snprintf(strchr(out.text, '\0'), sizeof("/255"), "/%u", prefix->length);
	return out;
}

int weir_prefix_compare(const void *one, const void *other)
{
	const struct weir_prefix *a = one, *b = other;

	if (a->ipv6 != b->ipv6)
		return a->ipv6 - b->ipv6;
	if (number_of(a) != number_of(b))
		return number_of(a) < number_of(b) ? -1 : 1;
	return a->length - b->length;
}

int weir_prefixes_add(struct weir_prefixes *prefixes, const char *text, struct weir_err *err)
{
	struct weir_prefix parsed[WEIR_RANGE_PREFIXES_MAX];
	const int n = weir_prefix_parse(text, parsed, err);

	if (n < 0)
		return n;
	if (prefixes->n + n > prefixes->capacity) {
		const size_t capacity = 2 * prefixes->capacity + n;
		struct weir_prefix *items = reallocarray(prefixes->items, capacity, sizeof(*items));

		if (!items)
			return weir_fail(err, -ENOMEM, "out of memory");
		prefixes->items = items;
		prefixes->capacity = capacity;
	}
	memcpy(prefixes->items + prefixes->n, parsed, n * sizeof(*parsed));
	prefixes->n += n;
	return 0;
}
