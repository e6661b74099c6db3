/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/util.h"
#include "dpdk_app/ports/speed.h"
#include "tests/unit/unit.h"

static void only_software_drivers_make_their_speed_up(void **state)
{
	static const char *const software[] = {
		"net_null",  "net_pcap",   "net_ring",        "net_tap",       "net_memif",
		"net_vhost", "net_virtio", "net_virtio_user", "net_af_packet", "net_af_xdp",
		"veth",      "tun",        "virtio_net"
	};
	static const char *const real[] = { "net_ixgbe", "net_bonding", "net_netvsc",
					    "net_dpaa2", "igb",         "" };

	for (size_t i = 0; i < WEIR_LENGTH(software); i++)
		assert_true(weir_speed_is_made_up(software[i]));
	for (size_t i = 0; i < WEIR_LENGTH(real); i++)
		assert_false(weir_speed_is_made_up(real[i]));
}

static void the_tx_ring_grows_with_the_speed(void **state)
{
	assert_int_equal(weir_speed_tx_ring(0, false), 1024);
	assert_int_equal(weir_speed_tx_ring(0, true), 128);
	assert_int_equal(weir_speed_tx_ring(10, false), 128);
	assert_int_equal(weir_speed_tx_ring(1000, true), 256);
	assert_int_equal(weir_speed_tx_ring(10000, true), 2048);
	assert_int_equal(weir_speed_tx_ring(400000, true), 2048);
}

struct port {
	struct weir_speed_check check;
	uint64_t pkts, now_ns;
};

/* At 100 Mbit/s, a tenth of a second carries 1250 frames of 976 bytes. */
static uint32_t receive(struct port *port, uint32_t speed_mbit, unsigned n)
{
	port->pkts += n;
	port->now_ns += 100 * WEIR_NS_PER_MS;
	return weir_speed_check(&port->check, speed_mbit, port->pkts, port->pkts * 980,
				port->now_ns);
}

static void a_speed_bounds_arrivals_until_they_exceed_it(void **state)
{
	struct port port = { 0 };

	for (unsigned i = 0; i < 10; i++)
		assert_int_equal(receive(&port, 100, 1250), 100);
	/* A stall, and then what the ring has gathered. */
	assert_int_equal(receive(&port, 100, 0), 100);
	assert_int_equal(receive(&port, 100, 2500), 100);
	assert_int_equal(receive(&port, 100, 1250), 100);

	assert_int_equal(receive(&port, 100, 2000), 100);
	assert_int_equal(receive(&port, 100, 2000), 0);
	assert_int_equal(receive(&port, 100, 0), 0);
	assert_int_equal(receive(&port, 1000, 2000), 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_software_drivers_make_their_speed_up),
		cmocka_unit_test(the_tx_ring_grows_with_the_speed),
		cmocka_unit_test(a_speed_bounds_arrivals_until_they_exceed_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
