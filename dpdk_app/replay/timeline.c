/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/timeline.h"

#include "core/base/util.h"

#include <string.h>

void weir_timeline_init(struct weir_timeline *timeline)
{
	timeline->slice_ns = WEIR_NS_PER_US;
}

static void add_volume(struct weir_volume *sum, struct weir_volume volume)
{
	sum->pkts += volume.pkts;
	sum->bytes += volume.bytes;
}

void weir_slice_add(struct weir_slice *sum, const struct weir_slice *slice)
{
	add_volume(&sum->offered, slice->offered);
	add_volume(&sum->delivered, slice->delivered);
	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++)
		add_volume(&sum->dropped[reason], slice->dropped[reason]);
	sum->max_delay_ns = WEIR_MAX(sum->max_delay_ns, slice->max_delay_ns);
	sum->delay.sum_ns += slice->delay.sum_ns;
	for (unsigned i = 0; i < WEIR_HISTOGRAM_BUCKETS; i++)
		sum->delay.buckets[i] += slice->delay.buckets[i];
}

struct weir_volume weir_slice_dropped(const struct weir_slice *slice)
{
	struct weir_volume sum = { 0 };

	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++)
		add_volume(&sum, slice->dropped[reason]);
	return sum;
}

uint64_t weir_slice_delay_ns(const struct weir_slice *slice, double share)
{
	const uint64_t delay_ns = weir_histogram_percentile_ns(&slice->delay, share);

	if (delay_ns < weir_histogram_bucket_ns(1))
		return 0;
	return WEIR_MIN(delay_ns, slice->max_delay_ns);
}

static void merge(struct weir_timeline *timeline, unsigned factor)
{
	for (unsigned i = 1; i < timeline->n_slices; i++) {
		weir_slice_add(&timeline->slices[i / factor], &timeline->slices[i]);
		memset(&timeline->slices[i], 0, sizeof(timeline->slices[i]));
	}
	timeline->n_slices = (timeline->n_slices + factor - 1) / factor;
	timeline->slice_ns *= factor;
}

void weir_timeline_coarsen(struct weir_timeline *timeline, unsigned max_slices)
{
	while (timeline->n_slices > 5 * max_slices)
		merge(timeline, 10);
	if (timeline->n_slices > max_slices)
		merge(timeline, timeline->n_slices > 2 * max_slices ? 5 : 2);
}

void weir_timeline_idle(struct weir_timeline *timeline, uint64_t length_ns)
{
	if (length_ns > WEIR_TIMELINE_SILENCE_S * WEIR_NS_PER_S)
		timeline->silent_ns += length_ns;
}

static struct weir_slice *slice_at(struct weir_timeline *timeline, uint64_t time_ns)
{
	time_ns -= timeline->silent_ns;
	while (time_ns / timeline->slice_ns >= WEIR_TIMELINE_SLICES)
		merge(timeline, 10);

	const unsigned index = time_ns / timeline->slice_ns;

	timeline->n_slices = WEIR_MAX(timeline->n_slices, index + 1);
	return &timeline->slices[index];
}

void weir_timeline_offer(struct weir_timeline *timeline, uint64_t time_ns, uint32_t bytes)
{
	add_volume(&slice_at(timeline, time_ns)->offered, (struct weir_volume){ 1, bytes });
}

void weir_timeline_deliver(struct weir_timeline *timeline, uint64_t time_ns, uint32_t bytes,
			   uint64_t delay_ns)
{
	struct weir_slice *slice = slice_at(timeline, time_ns);

	add_volume(&slice->delivered, (struct weir_volume){ 1, bytes });
	slice->max_delay_ns = WEIR_MAX(slice->max_delay_ns, delay_ns);
	weir_histogram_add(&slice->delay, delay_ns, 1);
}

void weir_timeline_drop(struct weir_timeline *timeline, uint64_t time_ns, uint32_t bytes,
			enum weir_drop reason)
{
	add_volume(&slice_at(timeline, time_ns)->dropped[reason], (struct weir_volume){ 1, bytes });
}
