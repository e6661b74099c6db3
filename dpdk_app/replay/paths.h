/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a replay from destroying its own input, or writing two things to one place. */
#pragma once

#include "dpdk_app/replay/replay.h"

/* Compares files, not names, so links and redirections are seen through. Fails with -EINVAL. */
int weir_replay_check_paths(const struct weir_replay_params *params, struct weir_err *err);
