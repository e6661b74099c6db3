/* SPDX-License-Identifier: BSD-3-Clause */
/* The words of `set parser` and `set protect`. */
#include "config/config.h"
#include "core/packet/protect.h"

#define SETTING(member) WEIR_MEMBER(struct weir_parser_settings, member)

const char *const weir_protect_names[] = { WEIR_PROTECT_NAMES, NULL };

const struct weir_options weir_parser_options = {
	(const struct weir_field[]){
		{ "tunnels", "all|none|NAME[,NAME...]", WEIR_FIELD_SET, SETTING(tunnels),
		  "Make keys of the packets inside these: vxlan, geneve, gre, erspan, gtp-u, ip-in-ip, pseudowire.",
		  .zero = "none", .members = (const char *const[]){ WEIR_TUNNEL_NAMES, NULL } },
		{ "fragments", "follow|apart", WEIR_FIELD_CHOICE, SETTING(fragments_apart),
		  "With follow, a datagram's fragments have the ports of the first. With apart, they have none.",
		  .zero = "follow" },
		{ NULL },
	},
	&(const struct weir_parser_settings){ 0 },
	sizeof(struct weir_parser_settings),
};
