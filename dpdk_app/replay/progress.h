/* SPDX-License-Identifier: BSD-3-Clause */
/* One line on standard error that shows how far a replay is, if that is a terminal. */
#pragma once

#include "dpdk_app/replay/source.h"

struct weir_progress {
	bool on_terminal, drawn;
	uint64_t start_ns, due_ns;
};

void weir_progress_start(struct weir_progress *progress);

/* Cheap when no redraw is due. A short replay never shows the line. */
void weir_progress_update(struct weir_progress *progress, const struct weir_source *source);

/* Erases the line, to make way for other output. */
void weir_progress_clear(struct weir_progress *progress);
