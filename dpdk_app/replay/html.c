/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/html.h"

#include "cli/render.h"

#include <string.h>

void weir_html_text(FILE *out, const char *text)
{
	json_t *utf8 = weir_json_text(text);

	for (const char *c = json_string_value(utf8); c && *c; c++) {
		if (strchr("&<>\"'", *c))
			fprintf(out, "&#%d;", *c);
		else if (((unsigned char)*c < ' ' && *c != '\n') || *c == 0x7f)
			fputc('?', out);
		else
			fputc(*c, out);
	}
	json_decref(utf8);
}
