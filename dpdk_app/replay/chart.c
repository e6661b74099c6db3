/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/chart.h"

#include <assert.h>
#include <math.h>

#define MARGIN_LEFT 76
#define MARGIN_RIGHT 20
#define MARGIN_TOP 10
#define MARGIN_BOTTOM 24
#define VALUE_TICKS 5
#define PIXELS_PER_TIME_TICK 75

struct plot {
	const struct weir_chart *chart;
	FILE *out;
	double tick, top; /* of the value axis */
	const char *time_unit;
	double point_time; /* in that unit */
};

double *weir_chart_add(struct weir_chart *chart, const char *name, bool area)
{
	assert(chart->n_series < WEIR_CHART_SERIES);

	struct weir_series *series = &chart->series[chart->n_series++];

	series->name = name;
	series->area = area;
	return series->values;
}

/* Where a series is drawn: an area's upper edge lies above the areas before it. */
static double level(const struct weir_chart *chart, unsigned series, unsigned point)
{
	double value = chart->series[series].values[point];

	for (unsigned below = 0; chart->series[series].area && below < series; below++)
		if (chart->series[below].area)
			value += chart->series[below].values[point];
	return value;
}

/* The least of 1, 2 or 5 times a power of ten that is no less than step. */
static double round_step(double step)
{
	const double power = pow(10, floor(log10(step)));

	return power * (step <= power ? 1 : step <= 2 * power ? 2 : step <= 5 * power ? 5 : 10);
}

static void scale(struct plot *plot)
{
	const struct weir_chart *chart = plot->chart;
	const struct weir_time_unit unit =
		weir_phrase_time_unit((double)chart->point_ns * chart->n_points);
	double peak = 0;

	plot->time_unit = unit.name;
	plot->point_time = chart->point_ns / unit.ns;
	for (unsigned series = 0; series < chart->n_series; series++)
		for (unsigned point = 0; point < chart->n_points; point++)
			peak = fmax(peak, level(chart, series, point));
	plot->tick = peak > 0 ? round_step(peak / VALUE_TICKS) : 1;
	plot->top = peak > 0 ? plot->tick * ceil(peak / plot->tick) : plot->tick / 2;
}

static double x_of(const struct plot *plot, double point)
{
	return MARGIN_LEFT +
	       point / plot->chart->n_points * (plot->chart->width - MARGIN_LEFT - MARGIN_RIGHT);
}

static double y_of(const struct plot *plot, double value)
{
	return MARGIN_TOP +
	       (1 - value / plot->top) * (plot->chart->height - MARGIN_TOP - MARGIN_BOTTOM);
}

static void write_axes(const struct plot *plot)
{
	const struct weir_chart *chart = plot->chart;
	const double span = plot->point_time * chart->n_points;
	const double time_tick = round_step(span * PIXELS_PER_TIME_TICK / chart->width);

	for (unsigned i = 0; i * plot->tick <= plot->top; i++) {
		const double y = y_of(plot, i * plot->tick);

		fprintf(plot->out, "<path class='grid' d='M%d %.1fH%.1f'/>", MARGIN_LEFT, y,
			x_of(plot, chart->n_points));
		fprintf(plot->out, "<text x='%d' y='%.1f' text-anchor='end'>%s</text>\n",
			MARGIN_LEFT - 8, y + 4, i ? chart->format(i * plot->tick).text : "0");
	}
	for (unsigned i = 0; i * time_tick <= span; i++) {
		const double x = x_of(plot, i * time_tick / plot->point_time);

		fprintf(plot->out, "<path class='grid' d='M%.1f %.1fv5'/>", x, y_of(plot, 0));
		fprintf(plot->out, "<text x='%.1f' y='%u' text-anchor='middle'>%g %s</text>\n", x,
			chart->height - 5, i * time_tick, plot->time_unit);
	}
}

/* A point is a mean over its time, so it is drawn as a flat step. */
static void write_series(const struct plot *plot, unsigned index)
{
	const struct weir_series *series = &plot->chart->series[index];
	bool pen_down = series->area;

	fprintf(plot->out, "<path class='%s %s' d='M%d %.1f", series->area ? "area" : "line",
		series->name, MARGIN_LEFT, y_of(plot, 0));
	for (unsigned point = 0; point < plot->chart->n_points; point++) {
		const double y = y_of(plot, level(plot->chart, index, point));

		if (!isnan(y) && pen_down)
			fprintf(plot->out, "V%.1fH%.1f", y, x_of(plot, point + 1));
		else if (!isnan(y))
			fprintf(plot->out, "M%.1f %.1fH%.1f", x_of(plot, point), y,
				x_of(plot, point + 1));
		pen_down = !isnan(y);
	}
	if (series->area)
		fprintf(plot->out, "V%.1fZ", y_of(plot, 0));
	fputs("'/>\n", plot->out);
}

/* A column that gives the point's values under the pointer, with no script. */
static void write_tooltip(const struct plot *plot, unsigned point)
{
	const struct weir_chart *chart = plot->chart;

	fprintf(plot->out, "<rect x='%.1f' y='%d' width='%.1f' height='%u'><title>from %.4g %s",
		x_of(plot, point), MARGIN_TOP, x_of(plot, 1) - x_of(plot, 0),
		chart->height - MARGIN_TOP - MARGIN_BOTTOM, plot->point_time * point,
		plot->time_unit);
	for (const struct weir_series *s = chart->series; s < chart->series + chart->n_series; s++)
		if (!isnan(s->values[point]))
			fprintf(plot->out, "\n%s: %s", s->name,
				chart->format(s->values[point]).text);
	fputs("</title></rect>\n", plot->out);
}

void weir_chart_write(const struct weir_chart *chart, FILE *out)
{
	struct plot plot = { .chart = chart, .out = out };

	scale(&plot);
	fprintf(out, "<section><div class='caption'><h2>%s</h2>", chart->title);
	for (const struct weir_series *s = chart->series; s < chart->series + chart->n_series; s++)
		fprintf(out, "<span><i class='%s %s'></i>%s</span>", s->area ? "area" : "line",
			s->name, s->name);
	fprintf(out,
		"</div>\n<svg viewBox='0 0 %u %u' style='--width:%upx' role='img'"
		" aria-label='%s over time'>\n",
		chart->width, chart->height, chart->width, chart->title);
	write_axes(&plot);
	/* Each area reaches down to zero, and the lower ones are painted over it. */
	for (unsigned series = chart->n_series; series-- > 0;)
		write_series(&plot, series);
	for (unsigned point = 0; point < chart->n_points; point++)
		write_tooltip(&plot, point);
	fputs("</svg></section>\n", out);
}
