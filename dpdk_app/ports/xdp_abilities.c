/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/xdp_abilities.h"

#include "core/base/util.h"

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <string.h>

/* From linux/netdev.h, which came with Linux 6.3. */
enum {
	CMD_DEV_GET = 1,
	ATTRIBUTE_IFINDEX = 1,
	ATTRIBUTE_XDP_FEATURES = 3,

	ACT_BASIC = 1 << 0,
	ACT_REDIRECT = 1 << 1,
	ACT_NDO_XMIT = 1 << 2,
};

#define NO_ANSWER UINT64_MAX

static int read_features(struct nl_msg *message, void *features)
{
	const struct nlattr *found =
		nlmsg_find_attr(nlmsg_hdr(message), GENL_HDRLEN, ATTRIBUTE_XDP_FEATURES);

	if (found)
		*(uint64_t *)features = nla_get_u64(found);
	return NL_STOP;
}

static uint64_t ask_kernel(unsigned ifindex)
{
	struct nl_sock *socket = nl_socket_alloc();
	struct nl_msg *request = nlmsg_alloc();
	const int family = socket && request && !genl_connect(socket)
				   ? genl_ctrl_resolve(socket, "netdev")
				   : -1;
	uint64_t features = NO_ANSWER;

	if (family >= 0 &&
	    genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, 0, CMD_DEV_GET, 1) &&
	    !nla_put_u32(request, ATTRIBUTE_IFINDEX, ifindex) &&
	    !nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, read_features, &features) &&
	    nl_send_auto(socket, request) >= 0)
		nl_recvmsgs_default(socket);
	nlmsg_free(request);
	nl_socket_free(socket);
	return features;
}

/* For kernels that cannot say. Any other driver either does it all, or refuses the program. */
static uint64_t features_by_name(const char *driver)
{
	static const struct {
		const char *driver;
		uint64_t features;
	} partial[] = {
		{ "ixgbevf", ACT_BASIC },       { "mlx4_en", ACT_BASIC | ACT_REDIRECT },
		{ "nfp", ACT_BASIC },           { "nfp_netvf", ACT_BASIC },
		{ "nicvf", ACT_BASIC }, /* ThunderX */
		{ "thunder-nicvf", ACT_BASIC },
	};

	for (size_t i = 0; i < WEIR_LENGTH(partial); i++)
		if (!strcmp(driver, partial[i].driver))
			return partial[i].features;
	return ACT_BASIC | ACT_REDIRECT | ACT_NDO_XMIT;
}

const char *weir_xdp_native_fault(const struct weir_iface *iface, bool attached)
{
	const uint64_t answer = ask_kernel(iface->index);
	const uint64_t features = answer == NO_ANSWER ? features_by_name(iface->driver) : answer;

	if (!(features & ACT_BASIC))
		return "has no XDP of its own";
	if (!(features & ACT_REDIRECT))
		return "cannot redirect frames";
	if (!(features & ACT_NDO_XMIT) && (attached || answer == NO_ANSWER))
		return "cannot take redirected frames, as bypass needs";
	return NULL;
}
