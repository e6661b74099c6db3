/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <stdio.h>

/* Writes any bytes so that they stay text, in an element or in a quoted attribute. */
void weir_html_text(FILE *out, const char *text);
