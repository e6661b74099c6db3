/* SPDX-License-Identifier: BSD-3-Clause */
/* `top`: top.c drives the terminal, and top_panes.c turns weir's answers into text. */
#pragma once

#include "bpf/weirctl/weirctl.h"

/* Two lines of totals, from `show stats`. */
void weirctl_top_totals(const json_t *stats, FILE *out);

/* Each writes a line of headings and then its rows, from the result of that `show`. */
void weirctl_top_stages(const json_t *stats, FILE *out);
void weirctl_top_workers(const json_t *workers, FILE *out);
void weirctl_top_floods(const json_t *floods, FILE *out); /* nothing while there is none */
void weirctl_top_flows(const json_t *flows, FILE *out);
