/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "dpdk_app/engine/engine.h"

/* A section of the report for each flood that triage remembers. */
void weir_report_write_floods(struct weir_engine *engine, FILE *out);
