/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/*
 * The maps that weir pins in /sys/fs/bpf/weir/INSTANCE/. Installed as
 * <weir/layout.h>, and compiles for BPF.
 *
 * Except for lists, each map is an mmapable array with a __u32 key. Check weir_meta.version before
 * reading anything else: within a version, only reserved fields gain a meaning.
 * Times are CLOCK_MONOTONIC, as bpf_ktime_get_ns() gives. Text is NUL-terminated.
 */
#pragma once

#include <linux/types.h>

#define WEIR_LAYOUT_VERSION 1
#define WEIR_PIN_ROOT "/sys/fs/bpf/weir"

#define WEIR_SHED_SLOTS 256
#define WEIR_SHED_ALL_PPM 1000000
#define WEIR_MAP_WORKERS 256
#define WEIR_MAP_METRICS 8 /* per worker */
#define WEIR_MAP_CELLS (WEIR_MAP_WORKERS * WEIR_MAP_METRICS)
#define WEIR_MAP_SAMPLES 10
#define WEIR_MAP_NAME_SIZE 64

/*
 * shed[slot]: the only copy of a fraction. A person stores the whole word with
 * owner 0. Anything automatic writes by 64-bit compare-and-swap against the word
 * that it wrote last, and retires when that fails.
 */
struct weir_shed_word {
	__s32 ppm;   /* 0 or less sheds nothing, WEIR_SHED_ALL_PPM or more sheds all */
	__u32 owner; /* a weir_owner_kind in the top byte, above a serial number */
} __attribute__((aligned(8)));

enum weir_owner_kind {
	WEIR_OWNER_PERSON = 0,
	WEIR_OWNER_TIMER = 1,
	WEIR_OWNER_AUTO = 2,
	WEIR_OWNER_FLEET = 3,
};

#define WEIR_OWNER_SHIFT 24
#define WEIR_OWNER_KIND(owner) ((owner) >> WEIR_OWNER_SHIFT)

/* shed_timers[slot]: means something only while shed[slot] has the same timer as its owner. */
struct weir_shed_timer {
	__u64 deadline_ns;
	__s32 restore_ppm;
	__u32 owner;
};

/* shed_names[slot]: empty if the slot is free. Slot 0 is "default". */
struct weir_shed_name {
	char name[WEIR_MAP_NAME_SIZE];
};

/*
 * shed_fleet[slot]: identifies the last of the job's values that the fleet's agent has
 * dealt with, or is 0. With it, a local override outlasts a restart of the agent.
 */
struct weir_shed_fleet {
	__u64 version;
};

/* metric_names[row]: metrics[i] of this worker is cell row * WEIR_MAP_METRICS + i. */
struct weir_metric_names {
	char worker[WEIR_MAP_NAME_SIZE];
	char metrics[WEIR_MAP_METRICS][WEIR_MAP_NAME_SIZE];
};

#define WEIR_METRIC_FAILED (-1)
#define WEIR_METRIC_FULL 10000
#define WEIR_STAMP_NEW 0U
#define WEIR_STAMP_EMPTY 0xffffffffU /* nothing has been reported yet */

/* metrics[cell]: a writer stores the whole word, with WEIR_STAMP_NEW. */
struct weir_metric_cell {
	__s32 hundredths; /* of a per cent: 0..WEIR_METRIC_FULL, or WEIR_METRIC_FAILED */
	__u32 stamp;      /* the second, counted from 1, in which weir took the sample */
} __attribute__((aligned(8)));

/* limits[cell]: the top of the metric's operating range. */
struct weir_limit_cell {
	__s32 percent; /* 1..100, or 0 if none is set */
	__u32 reserved;
} __attribute__((aligned(8)));

#define WEIR_NO_CELL 0xffffffffU

/* Values are millionths of a per cent, since bpftool prints no floating point. */
struct weir_worker_map_metric {
	char name[WEIR_MAP_NAME_SIZE];
	__u32 cell;  /* or WEIR_NO_CELL */
	__s32 limit; /* in force, in per cent; 0 if none */
	__u32 n_samples;
	__u32 reserved;
	__s64 value_millionths;                     /* smoothed */
	__s64 samples_millionths[WEIR_MAP_SAMPLES]; /* oldest first; negative if it failed */
};

/*
 * workers[i]: written by weir alone. A copy is good if sequence was even and the
 * same before and after it was taken. An empty name marks an unused entry.
 */
struct weir_worker_record {
	__u32 sequence;
	__u32 leases;
	char name[WEIR_MAP_NAME_SIZE];
	char state[24];  /* one word, such as "ok" or "expired" */
	__u64 update_ns; /* of the last report; 0 if there was none */
	__u64 rate_pps;
	__u64 decision_ns; /* 0 if there was none */
	char decision[64]; /* what was last done about this worker */
	char reason[192];  /* and why */
	__u32 n_metrics;
	__u32 reserved[15];
	struct weir_worker_map_metric metrics[WEIR_MAP_METRICS];
};

/* meta[0]. The version stays the first word in every layout. */
struct weir_meta {
	__u32 version;
	__u32 owner_serial;    /* the last one handed out */
	__u32 default_claimed; /* "default" has been registered or set, so it is not new */
	__u32 bypass;          /* 1: the operator has sent traffic round weir */
	__u64 heartbeat_ns;    /* when every lcore was last known to run; 0 after an exit */
	__u64 heartbeat_timeout_ns;
	__u32 bypass_on_failure;          /* nonzero: the kernel forwards when weir does not */
	__u32 ifindex[2];                 /* of ports 0 and 1, if they carry weir's program; or 0 */
	__u32 interface_changes[2];       /* what detaching it has to undo */
	__u32 more_interface_changes[30]; /* the same, from port 2 on */
	__u32 detachments; /* a filter of --host that was attached before the last one is idle */
	__u32 reserved[20];
};

/*
 * A list has two maps, written by weir alone. list_NAME_addresses is a hash of single addresses,
 * and list_NAME_prefixes an LPM trie of all other entries, and of addresses for which the hash had
 * no room. In NAME, a byte other than a letter, a digit, '_' or '-' is written =XX.
 */
#define WEIR_LIST_VERSION_BITS 8

struct weir_list_key {
	__u32 bits;       /* WEIR_LIST_VERSION_BITS, and the length of the prefix */
	__u8 version;     /* 4 or 6 */
	__u8 address[16]; /* as on the wire, then zeros */
	__u8 reserved[3];
};

struct weir_list_value {
	__u64 deadline_ns; /* it no longer counts from then on; 0 for never */
	__u8 length;       /* of the prefix */
	/* 0, 1: `list load` in a file, as a command; 2, 3: `list add` as a command, in a file. */
	__u8 origin;
	__u8 reserved[6];
};

static inline __u32 weir_shed_clamp(__s32 ppm)
{
	if (ppm <= 0)
		return 0;
	return ppm < WEIR_SHED_ALL_PPM ? ppm : WEIR_SHED_ALL_PPM;
}

/* The fraction to apply now. One load, so lcores call it once a burst. */
static inline __u32 weir_shed_read_ppm(const volatile struct weir_shed_word *word)
{
	return weir_shed_clamp(word->ppm);
}

/* The same for a reader that cannot count on a running weir to end `for T`. */
static inline __u32 weir_shed_timed_ppm(struct weir_shed_word word,
					const volatile struct weir_shed_timer *timer, __u64 now_ns)
{
	if (WEIR_OWNER_KIND(word.owner) == WEIR_OWNER_TIMER && timer->owner == word.owner &&
	    now_ns >= timer->deadline_ns)
		return weir_shed_clamp(timer->restore_ppm);
	return weir_shed_clamp(word.ppm);
}
