/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "dpdk_app/engine/engine.h"

#include <stdio.h>

/* Writes nothing unless a stage has classes. */
int weir_report_write_classes(struct weir_engine *engine, FILE *out, struct weir_err *err);
