/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded into weir, this makes every interface pass for a NIC:
 *
 *   $WEIR_NIC_DRIVER          the name of its driver
 *   $WEIR_NIC_SPEEDS          a folder with a file for each interface, which holds its speed
 *   $WEIR_NIC_HIDE_FEATURES   unless empty, the kernel cannot tell XDP features, as before 6.3
 */
#include <dlfcn.h>
#include <limits.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define ORIGINAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

struct nl_sock;
int genl_ctrl_resolve(struct nl_sock *socket, const char *name);

int genl_ctrl_resolve(struct nl_sock *socket, const char *name)
{
	const char *hide = getenv("WEIR_NIC_HIDE_FEATURES");

	return hide && *hide ? -1 : ORIGINAL(genl_ctrl_resolve)(socket, name);
}

static void read_speed(const char *folder, const char *interface, struct ethtool_cmd *settings)
{
	char path[PATH_MAX], text[16];

	snprintf(path, sizeof(path), "%s/%s", folder, interface);

	FILE *file = fopen(path, "re");

	if (file && fgets(text, sizeof(text), file))
		ethtool_cmd_speed_set(settings, strtoul(text, NULL, 10));
	if (file)
		fclose(file);
}

int ioctl(int fd, unsigned long command, ...)
{
	const char *driver = getenv("WEIR_NIC_DRIVER"), *speeds = getenv("WEIR_NIC_SPEEDS");
	va_list args;

	va_start(args, command);
	struct ifreq *request = va_arg(args, struct ifreq *);
	va_end(args);

	const int ret = ORIGINAL(ioctl)(fd, command, request);

	if (ret || command != SIOCETHTOOL)
		return ret;

	struct ethtool_drvinfo *info = (void *)request->ifr_data;

	if (info->cmd == ETHTOOL_GDRVINFO && driver)
		snprintf(info->driver, sizeof(info->driver), "%s", driver);
	if (info->cmd == ETHTOOL_GSET && speeds)
		read_speed(speeds, request->ifr_name, (void *)request->ifr_data);
	return 0;
}
