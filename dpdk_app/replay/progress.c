/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/progress.h"

#include "cli/clock.h"
#include "dpdk_app/replay/phrase.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define REDRAW_NS (200 * WEIR_NS_PER_MS)
#define BAR_COLUMNS 28
#define ERASE_TO_END "\033[K"

void weir_progress_start(struct weir_progress *progress)
{
	progress->on_terminal = isatty(STDERR_FILENO);
	progress->start_ns = weir_clock_ns();
	progress->due_ns = progress->start_ns + REDRAW_NS;
}

static void describe(char *line, size_t size, const struct weir_source *source, double elapsed_s)
{
	const struct weir_phrase packets = weir_phrase_count(source->records);

	/* A pipe, or a file that has grown, has no known end. */
	if (!source->input.size_bytes || source->input.read_bytes > source->input.size_bytes) {
		snprintf(line, size, "%s packets, %s read", packets.text,
			 weir_phrase_si(source->input.read_bytes, "B").text);
		return;
	}

	const double done = (double)source->input.read_bytes / source->input.size_bytes;
	char bar[BAR_COLUMNS + 1] = "";

	memset(bar, '.', BAR_COLUMNS);
	memset(bar, '#', done * BAR_COLUMNS);
	snprintf(line, size, "[%s] %3d%%  %s packets, %.0f s left", bar, (int)(100 * done),
		 packets.text, elapsed_s * (1 - done) / done);
}

void weir_progress_update(struct weir_progress *progress, const struct weir_source *source)
{
	if (!progress->on_terminal)
		return;

	const uint64_t now_ns = weir_clock_ns();
	struct winsize window = { 0 };
	char line[128];

	if (now_ns < progress->due_ns)
		return;
	progress->due_ns = now_ns + REDRAW_NS;
	progress->drawn = true;
	describe(line, sizeof(line), source, (double)(now_ns - progress->start_ns) / WEIR_NS_PER_S);
	/*
	 * A line that wrapped could not be erased. A terminal of unknown width gives 0: no limit.
	 */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, "\r%.*s" ERASE_TO_END, window.ws_col - 1, line);
}

void weir_progress_clear(struct weir_progress *progress)
{
	if (progress->drawn)
		fputs("\r" ERASE_TO_END, stderr);
	progress->drawn = false;
}
