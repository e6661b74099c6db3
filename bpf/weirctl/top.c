/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/weirctl/top.h"

#include "bpf/weirctl/outage.h"
#include "cli/clock.h"
#include "cli/handlers.h"
#include "cli/render.h"
#include "cli/table.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REFRESH_MS 1000
#define TOTALS_ROWS 2
#define ALL_PANES (-1)

static const struct {
	const char *command;
	void (*print)(const json_t *result, FILE *out);
	int key;
	int weight; /* its share of a screen that is too short for all */
} panes[] = {
	{ "show stats", weirctl_top_stages, 's', 3 },
	{ "show floods", weirctl_top_floods, 'o', 1 },
	{ "show workers", weirctl_top_workers, 'w', 1 },
	{ "show class top 100", weir_render_class_table, 'c', 2 },
	{ "show flows", weirctl_top_flows, 'f', 1 },
};

#define PANES ((int)WEIR_LENGTH(panes))

struct top {
	struct weirctl *ctl;
	char title[sizeof(struct weir_err) + WEIR_NAME_SIZE + 32];
	struct weir_alarm alarms[WEIR_ALARMS_MAX];
	unsigned n_alarms;
	char *totals, *texts[PANES]; /* NULL while weir does not answer */
	int shown;                   /* one pane, or ALL_PANES */
	int skipped;                 /* rows scrolled off the top of that one */
};

static char *capture(void (*print)(const json_t *, FILE *), const json_t *result)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (out) {
		print(result, out);
		fclose(out);
	}
	return text;
}

static void forget(struct top *top)
{
	top->n_alarms = 0;
	free(top->totals);
	top->totals = NULL;
	for (int i = 0; i < PANES; i++) {
		free(top->texts[i]);
		top->texts[i] = NULL;
	}
}

static int fetch(struct top *top, struct weir_err *err)
{
	forget(top);
	/* First, since a request to a weir that is stuck would freeze the screen. */
	if (weirctl_find_outage(top->ctl->instance, &top->alarms[0])) {
		top->n_alarms = 1;
		snprintf(top->title, sizeof(top->title), "weir '%s'", top->ctl->instance);
		return 0;
	}
	for (int i = 0; i < PANES; i++) {
		json_t *result;
		const int status = weirctl_request(top->ctl, panes[i].command, NULL, &result, err);

		/*
		 * An older weir does not know every command, and a stalled lcore is told of above.
		 */
		if ((status == -EINVAL || status == -EBUSY) && i)
			continue;
		if (status) {
			snprintf(top->title, sizeof(top->title), "%s", err->text);
			return status;
		}
		top->texts[i] = capture(panes[i].print, result);
		if (panes[i].print == weirctl_top_stages) {
			top->n_alarms = weir_alarms_find(result, top->alarms);
			top->totals = capture(weirctl_top_totals, result);
			snprintf(top->title, sizeof(top->title), "weir '%s': %s %.0f s",
				 top->ctl->instance,
				 json_is_true(json_object_get(result, "forwarding"))
					 ? "forwarding for"
					 : "STOPPED after",
				 json_number_value(json_object_get(result, "seconds")));
		}
		json_decref(result);
	}
	return 0;
}

static int count_lines(const char *text)
{
	int n = 0;

	for (; text && *text; text++)
		n += *text == '\n';
	return n;
}

static const char *next_line(const char *text)
{
	text += strcspn(text, "\n");
	return text + (*text == '\n');
}

/* Draws the first line of text, cut off at the right edge. */
static void draw_line(int row, const char *text, attr_t attributes)
{
	int bytes = 0;

	for (int columns = 0; text[bytes] && text[bytes] != '\n'; bytes++)
		if ((text[bytes] & 0xc0) != 0x80 && columns++ == COLS)
			break;
	if (move(row, 0) == ERR)
		return;
	clrtoeol();
	addnstr(text, bytes);
	mvchgat(row, 0, -1, attributes, 0, NULL);
}

/* Headings, then rows. If some are left out below, the last row says how many. */
static void draw_pane(const char *text, int top_row, int height, int skipped)
{
	const int left_out = count_lines(text) - skipped - height;
	char more[32];

	if (!text || height <= 0)
		return;
	draw_line(top_row, text, A_REVERSE);
	for (int i = 1; i < skipped + height; i++) {
		text = next_line(text);
		if (i > skipped)
			draw_line(top_row + i - skipped, text, A_NORMAL);
	}
	if (left_out > 0 && height > 2) {
		snprintf(more, sizeof(more), "... %d more", left_out + 1);
		draw_line(top_row + height - 1, more, A_DIM);
	}
}

/* Deals out rows by weight, until they run out or every pane has all it needs. */
static void share_rows(const struct top *top, int rows, int heights[PANES])
{
	int needs[PANES];

	for (int i = 0; i < PANES; i++) {
		needs[i] =
			top->shown == ALL_PANES || top->shown == i ? count_lines(top->texts[i]) : 0;
		heights[i] = 0;
	}
	for (int round = rows; round > 0; round--)
		for (int i = 0; i < PANES; i++) {
			const int share =
				WEIR_MIN(WEIR_MIN(panes[i].weight, needs[i] - heights[i]), rows);

			heights[i] += share;
			rows -= share;
		}
}

/* The title, the alarms and the totals. */
static int header_rows(const struct top *top)
{
	return 1 + (int)top->n_alarms + TOTALS_ROWS;
}

static void draw_header(const struct top *top)
{
	int row = 0;

	draw_line(row++, top->title, A_BOLD);
	for (unsigned i = 0; i < top->n_alarms; i++) {
		const struct weir_alarm *alarm = &top->alarms[i];
		char line[sizeof(alarm->text) + 32];

		snprintf(line, sizeof(line), "%s: %s", alarm->label, alarm->text);
		draw_line(row++, line, alarm->ended ? A_BOLD : A_BOLD | A_REVERSE);
	}
	if (top->totals) {
		draw_line(row, top->totals, A_NORMAL);
		draw_line(row + 1, next_line(top->totals), A_NORMAL);
	}
}

static void draw(struct top *top)
{
	int heights[PANES], row = header_rows(top);

	share_rows(top, LINES - row - 1, heights);
	if (top->shown == ALL_PANES)
		top->skipped = 0;
	else
		top->skipped =
			WEIR_MAX(0, WEIR_MIN(top->skipped, count_lines(top->texts[top->shown]) -
								   heights[top->shown]));
	erase();
	draw_header(top);
	for (int i = 0; i < PANES; row += heights[i++])
		draw_pane(top->texts[i], row, heights[i], top->skipped);
	draw_line(
		LINES - 1,
		top->shown == ALL_PANES
			? "q quit   s stages   w workers   f flows   o floods   c classes"
			: "q quit  s stages  w workers  f flows  o floods  c classes  a all  arrows scroll",
		A_DIM);
	refresh();
}

static void handle_key(struct top *top, int key)
{
	const int page = WEIR_MAX(LINES - header_rows(top) - 3, 1);

	for (int i = 0; i < PANES; i++)
		if (key == panes[i].key) {
			top->shown = i;
			top->skipped = 0;
		}
	if (key == 'a')
		top->shown = ALL_PANES;
	top->skipped += (key == KEY_DOWN) - (key == KEY_UP);
	top->skipped += page * ((key == KEY_NPAGE) - (key == KEY_PPAGE));
}

/* Outlasts a weir that restarts: the title then says why there is nothing to show. */
static void watch(struct top *top)
{
	uint64_t fetched_ns = weir_clock_ns();
	struct weir_err err;

	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	/* A terminal that has hung up is one no longer. */
	for (int key = ERR; key != 'q' && isatty(STDIN_FILENO); key = getch()) {
		int age_ms = (weir_clock_ns() - fetched_ns) / WEIR_NS_PER_MS;

		if (age_ms >= REFRESH_MS) {
			fetch(top, &err);
			fetched_ns = weir_clock_ns();
			age_ms = 0;
		}
		handle_key(top, key);
		draw(top);
		timeout(REFRESH_MS - age_ms);
	}
}

int weirctl_top(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	struct top top = { .ctl = ctl, .shown = ALL_PANES };
	SCREEN *screen;
	int status;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return weir_fail(err, -EINVAL,
				 "top needs a terminal; for scripts there is 'show stats'");
	setlocale(LC_CTYPE, "C.UTF-8");
	status = fetch(&top, err);
	screen = status ? NULL : newterm(NULL, stdout, stdin);
	if (screen) {
		watch(&top);
		endwin();
		delscreen(screen);
	} else if (!status) {
		status = weir_fail(err, -ENOTTY, "cannot draw on this terminal; check TERM");
	}
	forget(&top);
	return status;
}
