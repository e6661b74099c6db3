/* SPDX-License-Identifier: BSD-3-Clause */
/* What the pins say of a weir that cannot answer for itself. */
#pragma once

#include "cli/alarms.h"

/*
 * True if the instance's XDP program is attached while weir is dead, or has neither a heartbeat
 * nor an answer. The alarm says whether traffic goes round weir or is blocked. False if the pins
 * cannot be read. May take a second.
 */
bool weirctl_find_outage(const char *instance, struct weir_alarm *alarm);
