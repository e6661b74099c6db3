/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * play_capture IN OUT FROM TO
 *
 * Sends a capture through the qdisc of interface FROM, at its own pace and with
 * its original lengths, and writes what arrives at TO, stamped on the capture's
 * clock. It never blocks or sends again, so every loss is the qdisc's.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/util.h"

enum {
	SNAP_BYTES = 96,
	MAX_FRAMES = 500000,
	BUFFER_BYTES = 256 << 20,
	DRAINED_AFTER_MS = 500,
	MOST_LATE_MS = 20,
};

/* Files are read before and written after the run, so that they do not disturb it. */
static struct frame {
	uint64_t time_ns;
	uint32_t bytes;
	uint8_t data[SNAP_BYTES];
} frames[MAX_FRAMES];

static size_t load(const char *path)
{
	char message[PCAP_ERRBUF_SIZE];
	pcap_t *in =
		pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, message);
	struct pcap_pkthdr *header;
	const u_char *data;
	size_t n = 0;

	if (!in)
		errx(1, "%s", message);
	for (; pcap_next_ex(in, &header, &data) == 1; n++) {
		if (n == MAX_FRAMES || header->caplen > SNAP_BYTES || header->len > ETH_FRAME_LEN)
			errx(1, "%s: frame %zu does not fit", path, n + 1);
		frames[n].time_ns = header->ts.tv_sec * WEIR_NS_PER_S + header->ts.tv_usec;
		frames[n].bytes = header->len;
		memcpy(frames[n].data, data, header->caplen);
	}
	pcap_close(in);
	return n;
}

static int open_socket(const char *interface, uint16_t protocol)
{
	const struct sockaddr_ll address = { .sll_family = AF_PACKET,
					     .sll_protocol = htons(protocol),
					     .sll_ifindex = if_nametoindex(interface) };
	const int fd = socket(AF_PACKET, SOCK_RAW, 0), bytes = BUFFER_BYTES, on = 1;

	if (fd < 0 || !address.sll_ifindex ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof(bytes)) ||
	    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof(on)) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)))
		err(1, "%s", interface);
	return fd;
}

static uint64_t ns_of(const struct timespec *time)
{
	return time->tv_sec * WEIR_NS_PER_S + time->tv_nsec;
}

/* Returns how far the system's clock was ahead of the capture's. */
static uint64_t play(int fd, size_t n)
{
	uint8_t data[ETH_FRAME_LEN] = { 0 };
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	const uint64_t offset_ns = ns_of(&time) + 100 * WEIR_NS_PER_MS - frames[0].time_ns;

	for (size_t i = 0; i < n; i++) {
		time.tv_sec = (frames[i].time_ns + offset_ns) / WEIR_NS_PER_S;
		time.tv_nsec = (frames[i].time_ns + offset_ns) % WEIR_NS_PER_S;
		clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &time, NULL);
		memcpy(data, frames[i].data, SNAP_BYTES);
		if (send(fd, data, frames[i].bytes, MSG_DONTWAIT) < 0 && errno != ENOBUFS)
			err(1, "send");
		clock_gettime(CLOCK_REALTIME, &time);
		if (ns_of(&time) > frames[i].time_ns + offset_ns + MOST_LATE_MS * WEIR_NS_PER_MS)
			errx(1, "frame %zu is late: this machine cannot keep up", i + 1);
	}
	return offset_ns;
}

/* The kernel stamped each frame as it arrived, and the socket's buffer holds them all. */
static size_t collect(int fd, uint64_t offset_ns)
{
	size_t n = 0;

	for (; n < MAX_FRAMES && poll(&(struct pollfd){ fd, POLLIN }, 1, DRAINED_AFTER_MS) > 0;
	     n++) {
		_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
		struct timespec stamp;
		struct msghdr message = { .msg_iov = &(struct iovec){ frames[n].data, SNAP_BYTES },
					  .msg_iovlen = 1,
					  .msg_control = control,
					  .msg_controllen = sizeof(control) };
		const ssize_t bytes = recvmsg(fd, &message, MSG_TRUNC);

		if (bytes < 0)
			err(1, "recvmsg");
		memcpy(&stamp, CMSG_DATA((struct cmsghdr *)control), sizeof(stamp));
		frames[n].bytes = bytes;
		frames[n].time_ns = ns_of(&stamp) - offset_ns;
	}
	return n;
}

static void save(const char *path, size_t n)
{
	pcap_t *dead = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, SNAP_BYTES,
							    PCAP_TSTAMP_PRECISION_NANO);
	pcap_dumper_t *out = pcap_dump_open(dead, path);

	if (!out)
		errx(1, "%s", pcap_geterr(dead));
	for (size_t i = 0; i < n; i++) {
		const struct pcap_pkthdr header = {
			{ frames[i].time_ns / WEIR_NS_PER_S, frames[i].time_ns % WEIR_NS_PER_S },
			WEIR_MIN(frames[i].bytes, SNAP_BYTES),
			frames[i].bytes,
		};

		pcap_dump((u_char *)out, &header, frames[i].data);
	}
	pcap_dump_close(out);
	pcap_close(dead);
}

int main(int argc, char **argv)
{
	if (argc != 5)
		errx(2, "usage: play_capture IN OUT FROM TO");
	const int from = open_socket(argv[3], 0), to = open_socket(argv[4], ETH_P_ALL);

	save(argv[2], collect(to, play(from, load(argv[1]))));
	return 0;
}
