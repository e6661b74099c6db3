/* SPDX-License-Identifier: BSD-3-Clause */
/* A chart of values over time, as HTML with inline SVG. report.css gives it its looks. */
#pragma once

#include "dpdk_app/replay/phrase.h"

#include <stdbool.h>
#include <stdio.h>

#define WEIR_CHART_POINTS 200
#define WEIR_CHART_SERIES 16

/* Texts here are weir's own, and are not escaped. */
struct weir_series {
	const char *name;                 /* also the class that colours it */
	bool area;                        /* stacked on the areas before it; otherwise a line */
	double values[WEIR_CHART_POINTS]; /* a line has a gap at NAN */
};

struct weir_chart {
	const char *title;
	unsigned width, height; /* in CSS pixels, when the page is at its widest */
	struct weir_phrase (*format)(double value);
	uint64_t point_ns; /* the time that each point covers */
	unsigned n_points, n_series;
	struct weir_series series[WEIR_CHART_SERIES];
};

/* Returns the new series' values. */
double *weir_chart_add(struct weir_chart *chart, const char *name, bool area);

/* Needs at least one point. */
void weir_chart_write(const struct weir_chart *chart, FILE *out);
