/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/*
 * The programs in front of weir. They shed, and then hand each frame to weir, or pass it round weir
 * when that is not there to take it. They need no process: all that they go by is in maps.
 *
 * weir_xdp runs on each interface of --inline and --port. The other two are for --host.
 */
#include "bpf/early_shed.bpf.h"

#include <linux/futex.h>
#include <linux/if_ether.h>
#include <linux/pkt_cls.h>

/* From linux/if_packet.h. */
#define PACKET_HOST 0

/* Marks a frame that weir has sent on to the host. Other programs write to skb->mark. */
#define RETURN_INDEX 0x7765

/* The least that a segment has besides its data: Ethernet, IPv4 and UDP. */
#define SEGMENT_HEADER_BYTES 42

WEIR_ARRAY(struct weir_meta, 1) meta SEC(".maps");

/* By port * WEIR_XDP_QUEUES_MAX + queue. The kernel clears an entry when its process dies. */
struct {
	__uint(type, BPF_MAP_TYPE_XSKMAP);
	__uint(max_entries, WEIR_XDP_PORTS_MAX *WEIR_XDP_QUEUES_MAX);
	__type(key, __u32);
	__type(value, __u32);
} sockets SEC(".maps");

volatile struct weir_xdp_port_setting ports[WEIR_XDP_PORTS_MAX];
volatile struct weir_xdp_stall stalls[WEIR_XDP_PORTS_MAX];
volatile struct weir_host_setting host;

/*
 * A robust mutex that weir holds. The kernel marks its first word at the very start of a process's
 * end. Its sockets close only after its memory has been freed, which takes tens of milliseconds.
 */
volatile __u32 owner[16] __attribute__((aligned(8)));

enum way {
	TO_WEIR,
	BYPASS,
	BLOCKED
};

/* Writes only once in each stall, so that CPUs which bypass do not contend for the memory. */
WEIR_INLINE void record_stall(volatile struct weir_xdp_stall *stall, uint64_t heartbeat_ns,
			      uint64_t now_ns)
{
	const uint64_t last_ns = stall->bypass_ns;

	if (last_ns > heartbeat_ns || !heartbeat_ns)
		return;
	stall->heartbeat_ns = heartbeat_ns;
	stall->bypass_ns =
		(now_ns & ~(uint64_t)WEIR_XDP_STALL_MASK) | ((last_ns + 1) & WEIR_XDP_STALL_MASK);
}

/* Starts a frame's scratch, and returns an enum way. `has_way_in` is whether weir could get it. */
STEP int choose_way(struct scratch *frame, uint32_t port, uint32_t has_way_in,
		    uint32_t has_way_round)
{
	const struct weir_meta *state = bpf_map_lookup_elem(&meta, &(__u32){ 0 });
	const uint64_t now_ns = bpf_ktime_get_ns();

	if (!state || !frame || port >= WEIR_XDP_PORTS_MAX)
		return BLOCKED;
	const bool fails_open = state->bypass_on_failure && has_way_round;
	const uint64_t heartbeat_ns = *(const volatile __u64 *)&state->heartbeat_ns;

	frame->now_ns = now_ns;
	frame->header = (struct weir_xdp_header){
		.protect = WEIR_XDP_UNCLASSIFIED,
		.stall = stalls[port].bypass_ns & WEIR_XDP_STALL_MASK,
	};
	if (state->bypass == 1)
		return has_way_round ? BYPASS : BLOCKED;
	/* Signed, since a heartbeat may have come after the clock was read. */
	if (fails_open && (int64_t)(now_ns - heartbeat_ns) > (int64_t)state->heartbeat_timeout_ns) {
		record_stall(&stalls[port], heartbeat_ns, now_ns);
		return BYPASS;
	}
	if (owner[0] & FUTEX_OWNER_DIED)
		return fails_open ? BYPASS : BLOCKED;
	if (has_way_in)
		return TO_WEIR;
	return fails_open && !ports[port].reopening ? BYPASS : BLOCKED;
}

STEP int port_of(uint32_t ifindex)
{
	for (int port = 0; port < WEIR_XDP_PORTS_MAX; port++)
		if (ports[port].ifindex == ifindex)
			return port;
	return 0;
}

WEIR_INLINE void count_shed(struct weir_xdp_counters *count, const struct scratch *frame,
			    uint32_t n_pkts)
{
	count->shed_pkts[frame->header.judged % WEIR_XDP_STEPS_MAX] += n_pkts;
	count->shed_bytes[frame->header.judged % WEIR_XDP_STEPS_MAX] += frame->whole_len;
}

WEIR_INLINE bool add_header(struct xdp_md *ctx, const struct scratch *frame)
{
	if (bpf_xdp_adjust_head(ctx, -(int)sizeof(struct weir_xdp_header)))
		return false;
	struct weir_xdp_header *header = (void *)(long)ctx->data;

	if ((void *)(header + 1) > (void *)(long)ctx->data_end)
		return false;
	*header = frame->header;
	return true;
}

SEC("xdp")
int weir_xdp(struct xdp_md *ctx)
{
	const __u32 port = port_of(ctx->ingress_ifindex) & (WEIR_XDP_PORTS_MAX - 1);
	const __u32 queue = ctx->rx_queue_index, socket = port * WEIR_XDP_QUEUES_MAX + queue;
	const __u32 partner = ports[port].bypass_to;
	struct weir_xdp_counters *count = bpf_map_lookup_elem(&counters, &(__u32){ port });
	struct scratch *frame = bpf_map_lookup_elem(&scratches, &(__u32){ 0 });

	if (!count || !frame)
		return XDP_ABORTED;
	const int way = choose_way(
		frame, port, queue < WEIR_XDP_QUEUES_MAX && bpf_map_lookup_elem(&sockets, &socket),
		partner != WEIR_XDP_NO_PORT);

	if (way != BLOCKED && apply_rule(ctx, false, frame, port, way == TO_WEIR)) {
		count_shed(count, frame, 1);
		return XDP_DROP;
	}
	if (way == TO_WEIR && add_header(ctx, frame))
		return bpf_redirect_map(&sockets, socket, XDP_DROP);
	if (way == BYPASS) {
		count->bypassed_pkts++;
		return bpf_redirect(ports[partner & (WEIR_XDP_PORTS_MAX - 1)].ifindex, 0);
	}
	count->blocked_pkts++;
	return XDP_DROP;
}

/*
 * A bridge or a bond also takes frames for its members' addresses. When such a frame returns, the
 * kernel goes by the interface's own address alone, so it gets that.
 */
WEIR_INLINE bool address_to_interface(struct __sk_buff *skb)
{
	uint8_t own[ETH_ALEN], given[ETH_ALEN], difference = 0;

	if (skb->pkt_type != PACKET_HOST || bpf_skb_load_bytes(skb, 0, given, sizeof(given)))
		return true;
	for (int i = 0; i < ETH_ALEN; i++) {
		own[i] = host.mac[i];
		difference |= own[i] ^ given[i];
	}
	return !difference || !bpf_skb_store_bytes(skb, 0, own, sizeof(own), 0);
}

/*
 * At the ingress of the host's interface. XDP would not do: in its generic hook it would see each
 * frame again when weir returns it, and in a driver it resets the link and loses the offloads.
 */
SEC("tc")
int weir_host(struct __sk_buff *skb)
{
	const struct weir_meta *state = bpf_map_lookup_elem(&meta, &(__u32){ 0 });
	struct weir_xdp_counters *count = bpf_map_lookup_elem(&counters, &(__u32){ 0 });
	struct scratch *frame = bpf_map_lookup_elem(&scratches, &(__u32){ 0 });

	if (skb->tc_index == RETURN_INDEX) {
		skb->tc_index = 0;
		return TC_ACT_UNSPEC;
	}
	/* It may have been detached from another namespace, whence no filter can be removed. */
	if (!state || !count || !frame || state->detachments != host.detachments)
		return TC_ACT_UNSPEC;

	const bool merged = skb->gso_size;
	const __u32 tap = host.tap_ifindex, n_pkts = merged ? WEIR_MAX(skb->gso_segs, 1) : 1;
	const __u32 bytes = (merged ? skb->gso_size + SEGMENT_HEADER_BYTES : skb->len) +
			    (skb->vlan_present ? 4 : 0);
	const int way =
		choose_way(frame, 0, tap && !host.unread && bytes <= host.longest_bytes, true);

	/* weir gets a merged frame as its segments, and the stages judge each by itself. */
	if ((way == BYPASS || (way == TO_WEIR && !merged)) &&
	    apply_rule(skb, true, frame, 0, way == TO_WEIR)) {
		count_shed(count, frame, n_pkts);
		return TC_ACT_SHOT;
	}
	if (way == TO_WEIR && address_to_interface(skb) &&
	    !bpf_skb_vlan_push(skb, bpf_htons(ETH_P_8021Q), weir_xdp_header_to_tag(frame->header)))
		return bpf_redirect(tap, 0);
	if (way == BYPASS) {
		count->bypassed_pkts += n_pkts;
		return TC_ACT_UNSPEC;
	}
	count->blocked_pkts += n_pkts;
	return TC_ACT_SHOT;
}

/* At the ingress of weir's tap: delivers a frame as if the host's interface had received it. */
SEC("tc")
int weir_host_return(struct __sk_buff *skb)
{
	skb->tc_index = RETURN_INDEX;
	return bpf_redirect(ports[0].ifindex, BPF_F_INGRESS);
}

char program_license[] SEC("license") = "Dual BSD/GPL";
