/* SPDX-License-Identifier: BSD-3-Clause */
/* The doctor's checks of the machine and its PCI devices, as /sys and /dev show them. */
#include "bpf/weirctl/doctor_checks.h"

#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <unistd.h>

#define PCI_DEVICES "/sys/bus/pci/devices/"
#define PCI_CLASS_ETHERNET "0x0200"

/* The default pipeline on two ports, with room to spare. */
#define HUGEPAGES_WANTED_MB 256

/* The first line of a file in a folder; empty if there is none. */
static const char *read_line(const char *folder, const char *name, char text[DOCTOR_TEXT_SIZE])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);

	FILE *file = fopen(path, "re");

	if (!file || !fgets(text, DOCTOR_TEXT_SIZE, file))
		text[0] = '\0';
	if (file)
		fclose(file);
	text[strcspn(text, "\n")] = '\0';
	return text;
}

static bool any_file(const char *pattern)
{
	glob_t found;
	const bool any = !glob(pattern, 0, NULL, &found);

	globfree(&found);
	return any;
}

/* folder holds one hugepages-SIZEkB for each size. */
static unsigned long free_hugepages_mb(const char *folder)
{
	char pattern[PATH_MAX], text[DOCTOR_TEXT_SIZE];
	unsigned long kb = 0;
	glob_t sizes;

	snprintf(pattern, sizeof(pattern), "%s/hugepages-*kB", folder);
	if (!glob(pattern, 0, NULL, &sizes))
		for (size_t i = 0; i < sizes.gl_pathc; i++)
			kb += strtoul(strrchr(sizes.gl_pathv[i], '-') + 1, NULL, 10) *
			      strtoul(read_line(sizes.gl_pathv[i], "free_hugepages", text), NULL,
				      10);
	globfree(&sizes);
	return kb / 1024;
}

void doctor_check_hugepages(struct doctor *doctor)
{
	const unsigned long mb = free_hugepages_mb("/sys/kernel/mm/hugepages");

	doctor_record(doctor, "hugepages",
		      mb >= HUGEPAGES_WANTED_MB ? OK
		      : mb                      ? ADVICE
						: doctor->pci_fault,
		      "dpdk-hugepages.py --pagesize 2M --setup 1G",
		      "%lu MB free; PCI ports want %d MB or more", mb, HUGEPAGES_WANTED_MB);
}

void doctor_check_iommu(struct doctor *doctor)
{
	static const char fix[] =
		"enable VT-d or AMD-Vi in the firmware, and boot with intel_iommu=on iommu=pt";
	char text[DOCTOR_TEXT_SIZE];

	if (any_file("/sys/class/iommu/*"))
		doctor_record(doctor, "iommu", OK, fix, "on");
	else if (*read_line("/sys/module/vfio/parameters", "enable_unsafe_noiommu_mode", text) ==
		 'Y')
		doctor_record(doctor, "iommu", ADVICE, fix,
			      "off; vfio lets PCI ports write to any memory");
	else
		doctor_record(doctor, "iommu", ADVICE, fix, "off; vfio-pci needs one");
}

static void check_node(struct doctor *doctor, const char *device)
{
	char text[DOCTOR_TEXT_SIZE], folder[DOCTOR_TEXT_SIZE], fix[DOCTOR_TEXT_SIZE];
	const long node = *read_line(device, "numa_node", text) ? strtol(text, NULL, 10) : -1;

	snprintf(folder, sizeof(folder), "/sys/devices/system/node/node%ld/hugepages", node);
	snprintf(fix, sizeof(fix), "dpdk-hugepages.py --pagesize 2M --node %ld --reserve 1G", node);
	if (node >= 0 && !free_hugepages_mb(folder) &&
	    free_hugepages_mb("/sys/kernel/mm/hugepages"))
		doctor_record(doctor, "hugepages", doctor->pci_fault, fix,
			      "none are free on NUMA node %ld, where %s is", node,
			      basename(device));
}

static void check_binding(struct doctor *doctor, const char *device)
{
	char path[PATH_MAX], target[PATH_MAX] = "", fix[2 * DOCTOR_TEXT_SIZE];
	const char *address = basename(device);

	snprintf(path, sizeof(path), "%s/driver", device);

	const char *driver =
		readlink(path, target, sizeof(target) - 1) > 0 ? basename(target) : "no driver";
	/* Mellanox devices stay with their kernel driver. */
	const bool usable = !strcmp(driver, "vfio-pci") || !strcmp(driver, "uio_pci_generic") ||
			    !strcmp(driver, "igb_uio") || !strncmp(driver, "mlx", 3);

	snprintf(
		fix, sizeof(fix),
		"modprobe vfio-pci && dpdk-devbind.py %s--bind vfio-pci %.32s (this takes it from the kernel)",
		any_file("/sys/class/iommu/*") ? "" : "--noiommu-mode ", address);
	doctor_record(doctor, "binding", usable ? OK : doctor->pci_fault, fix,
		      "%s is bound to %.64s%s", address, driver,
		      usable ? "" : ", so it cannot be a PCI port");
	check_node(doctor, device);
}

void doctor_check_all_bindings(struct doctor *doctor)
{
	char text[DOCTOR_TEXT_SIZE];
	unsigned n = 0;
	glob_t devices;

	if (!glob(PCI_DEVICES "*", 0, NULL, &devices))
		for (size_t i = 0; i < devices.gl_pathc; i++)
			if (!strncmp(read_line(devices.gl_pathv[i], "class", text),
				     PCI_CLASS_ETHERNET, strlen(PCI_CLASS_ETHERNET))) {
				check_binding(doctor, devices.gl_pathv[i]);
				n++;
			}
	globfree(&devices);
	if (!n)
		doctor_record(doctor, "binding", OK, "", "there is no PCI Ethernet device to bind");
}

bool doctor_find_pci_device(const char *name, char path[DOCTOR_TEXT_SIZE])
{
	static const char longest[] = "00000000:00:00.0";

	if (strlen(name) >= sizeof(longest) || !strchr(name, ':') || strchr(name, '/'))
		return false;
	snprintf(path, DOCTOR_TEXT_SIZE, PCI_DEVICES "%s%s",
		 strchr(name, ':') == strrchr(name, ':') ? "0000:" : "", name);
	return !access(path, F_OK);
}

void doctor_check_pci_device(struct doctor *doctor, const char *device)
{
	char pattern[PATH_MAX];
	glob_t interfaces;

	check_binding(doctor, device);
	snprintf(pattern, sizeof(pattern), "%s/net/*", device);
	if (!glob(pattern, 0, NULL, &interfaces))
		for (size_t i = 0; i < interfaces.gl_pathc; i++)
			doctor_check_nic(doctor, basename(interfaces.gl_pathv[i]));
	globfree(&interfaces);
}

void doctor_check_bpffs(struct doctor *doctor)
{
	struct statfs mounted;
	const bool ok = !statfs("/sys/fs/bpf", &mounted) && mounted.f_type == BPF_FS_MAGIC;

	doctor_record(doctor, "bpffs", ok ? OK : ADVICE, "mount -t bpf bpf /sys/fs/bpf", "%s",
		      ok ? "mounted on /sys/fs/bpf"
			 : "not mounted; weir mounts it only with CAP_SYS_ADMIN");
}

void doctor_check_tun(struct doctor *doctor)
{
	const bool ok = !access("/dev/net/tun", F_OK);

	doctor_record(doctor, "tun", ok ? OK : ADVICE,
		      "modprobe tun, or in a container, pass the device in", "/dev/net/tun %s",
		      ok ? "exists" : "is missing; --host needs it");
}

void doctor_check_isolation(struct doctor *doctor)
{
	char cpus[DOCTOR_TEXT_SIZE];
	const bool any = *read_line("/sys/devices/system/cpu", "isolated", cpus);

	doctor_record(
		doctor, "isolation", any ? OK : ADVICE,
		"boot with isolcpus=LIST nohz_full=LIST rcu_nocbs=LIST, for the CPUs of the worker lcores",
		"%s%s",
		any ? "isolated CPUs: " : "no CPU is isolated, so other work can delay an lcore",
		cpus);
}
