/* SPDX-License-Identifier: BSD-3-Clause */
/* The product's functions on views, applied to a frame that is seen for the first time. */
#pragma once

#include "core/key/key.h"
#include "core/packet/ecn.h"

static inline void key_of_frame(const struct weir_keyer *keyer, const uint8_t *data, uint32_t len,
				struct weir_key *key)
{
	weir_key_of_view(keyer, WEIR_VIEW(keyer->link, data, len), key);
}

/* Without the short path for plain frames. Leaves key->hash alone. */
static inline void key_words_by_parser(const struct weir_keyer *keyer, struct weir_view view,
				       struct weir_key *key)
{
	weir_key_words_of_layer(keyer, (struct weir_layer){ weir_view_headers(view), view.data },
				view.whole_len, key);
}

static inline enum weir_protect protocol_of_frame(enum weir_link link, const uint8_t *data,
						  uint32_t len)
{
	return weir_view_protocol(WEIR_VIEW(link, data, len));
}

static inline bool mark_frame(enum weir_link link, uint8_t *data, uint32_t len)
{
	return weir_ecn_mark(weir_view_headers(WEIR_VIEW(link, data, len)), data);
}
