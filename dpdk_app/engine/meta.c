/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/meta.h"

#include <rte_errno.h>

int weir_pkt_meta_offset = -1;

int weir_pkt_meta_register(struct weir_err *err)
{
	static const struct rte_mbuf_dynfield field = {
		.name = "weir_pkt_meta",
		.size = sizeof(struct weir_pkt_meta),
		.align = _Alignof(struct weir_pkt_meta),
	};

	weir_pkt_meta_offset = rte_mbuf_dynfield_register(&field);
	if (weir_pkt_meta_offset < 0)
		return weir_fail(err, -rte_errno, "no room in the mbuf for weir's metadata: %s",
				 rte_strerror(rte_errno));
	return 0;
}
