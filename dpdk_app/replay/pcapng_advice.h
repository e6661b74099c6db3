/* SPDX-License-Identifier: BSD-3-Clause */
/* What to do with a pcapng file whose packets do not fit in one pcap file. */
#pragma once

#include "dpdk_app/replay/pcapng_filter.h"

/* For a filter that ended at a packet unlike the first. Fails with a command that helps. */
int weir_pcapng_advise(const struct weir_pcapng_filter *filter, const struct weir_input *input,
		       struct weir_err *err);
