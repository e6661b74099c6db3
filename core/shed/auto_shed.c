/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/shed/auto_shed.h"

#include "core/base/util.h"

#include <math.h>

#define TARGET_SHARE 0.94 /* of the limit */
#define GAIN 0.3

/* A reading this high says only that the load is at least that, so the step is larger. */
#define SATURATED 98
#define SATURATED_STEP 0.85

/* A quiet moment must not open the gate to a flood that is still there. */
#define LARGEST_STEP 1.3

/* Scaling cannot bring a share back from nothing. */
#define LEAST_PASS 0.001

uint32_t weir_auto_shed_step(uint32_t ppm, uint32_t max_ppm, double sample, int limit)
{
	const double pass = fmax(1 - (double)ppm / WEIR_PPM, LEAST_PASS);
	const double top = fmin(limit, SATURATED);
	double step;

	if (sample < 0)
		return ppm;
	if (sample <= top * pass) /* all of the traffic would fit */
		step = pow(top / sample, GAIN);
	else
		step = pow(TARGET_SHARE * limit / sample, GAIN);
	if (sample >= SATURATED)
		step = fmin(step, SATURATED_STEP);
	step = fmin(step, LARGEST_STEP);
	return (uint32_t)lround(fmin(fmax(1 - pass * step, 0) * WEIR_PPM, max_ppm));
}
