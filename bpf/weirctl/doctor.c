/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/weirctl/doctor.h"

#include "bpf/weirctl/outage.h"
#include "cli/lockout.h"
#include "cli/offloads.h"
#include "cli/protocol.h"
#include "cli/render.h"
#include "cli/table.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <unistd.h>

#define PCI_DEVICES "/sys/bus/pci/devices/"
#define PCI_CLASS_ETHERNET "0x0200"

/* The default pipeline on two ports, with room to spare. */
#define HUGEPAGES_WANTED_MB 256

#define TEXT_SIZE 256

enum verdict {
	OK,
	ADVICE,
	PROBLEM,
};

struct doctor {
	json_t *checks;
	unsigned n_problems;
	/* How much a fault matters that only PCI ports suffer from. */
	enum verdict pci_fault;
};

/* fix is left out if the verdict is OK. */
static WEIR_PRINTF(5, 6) void record(struct doctor *doctor, const char *check, enum verdict verdict,
				     const char *fix, const char *format, ...)
{
	static const char *const names[] = { "ok", "advice", "problem" };
	char finding[2 * TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(finding, sizeof(finding), format, args);
	va_end(args);
	json_array_append_new(doctor->checks,
			      json_pack("{ss ss so so}", "check", check, "status", names[verdict],
					"finding", weir_json_text(finding), "fix",
					verdict == OK ? json_null() : weir_json_text(fix)));
	doctor->n_problems += verdict == PROBLEM;
}

/* The first line of a file in a folder; empty if there is none. */
static const char *read_line(const char *folder, const char *name, char text[TEXT_SIZE])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);

	FILE *file = fopen(path, "re");

	if (!file || !fgets(text, TEXT_SIZE, file))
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
	char pattern[PATH_MAX], text[TEXT_SIZE];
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

static void check_hugepages(struct doctor *doctor)
{
	const unsigned long mb = free_hugepages_mb("/sys/kernel/mm/hugepages");

	record(doctor, "hugepages",
	       mb >= HUGEPAGES_WANTED_MB ? OK
	       : mb                      ? ADVICE
					 : doctor->pci_fault,
	       "dpdk-hugepages.py --pagesize 2M --setup 1G",
	       "%lu MB free; PCI ports want %d MB or more", mb, HUGEPAGES_WANTED_MB);
}

static void check_iommu(struct doctor *doctor)
{
	static const char fix[] =
		"enable VT-d or AMD-Vi in the firmware, and boot with intel_iommu=on iommu=pt";
	char text[TEXT_SIZE];

	if (any_file("/sys/class/iommu/*"))
		record(doctor, "iommu", OK, fix, "on");
	else if (*read_line("/sys/module/vfio/parameters", "enable_unsafe_noiommu_mode", text) ==
		 'Y')
		record(doctor, "iommu", ADVICE, fix,
		       "off; vfio lets PCI ports write to any memory");
	else
		record(doctor, "iommu", ADVICE, fix, "off; vfio-pci needs one");
}

static void check_node(struct doctor *doctor, const char *device)
{
	char text[TEXT_SIZE], folder[TEXT_SIZE], fix[TEXT_SIZE];
	const long node = *read_line(device, "numa_node", text) ? strtol(text, NULL, 10) : -1;

	snprintf(folder, sizeof(folder), "/sys/devices/system/node/node%ld/hugepages", node);
	snprintf(fix, sizeof(fix), "dpdk-hugepages.py --pagesize 2M --node %ld --reserve 1G", node);
	if (node >= 0 && !free_hugepages_mb(folder) &&
	    free_hugepages_mb("/sys/kernel/mm/hugepages"))
		record(doctor, "hugepages", doctor->pci_fault, fix,
		       "none are free on NUMA node %ld, where %s is", node, basename(device));
}

static void check_binding(struct doctor *doctor, const char *device)
{
	char path[PATH_MAX], target[PATH_MAX] = "", fix[2 * TEXT_SIZE];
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
	record(doctor, "binding", usable ? OK : doctor->pci_fault, fix, "%s is bound to %.64s%s",
	       address, driver, usable ? "" : ", so it cannot be a PCI port");
	check_node(doctor, device);
}

static void check_all_bindings(struct doctor *doctor)
{
	char text[TEXT_SIZE];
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
		record(doctor, "binding", OK, "", "there is no PCI Ethernet device to bind");
}

static void check_bpffs(struct doctor *doctor)
{
	struct statfs mounted;
	const bool ok = !statfs("/sys/fs/bpf", &mounted) && mounted.f_type == BPF_FS_MAGIC;

	record(doctor, "bpffs", ok ? OK : ADVICE, "mount -t bpf bpf /sys/fs/bpf", "%s",
	       ok ? "mounted on /sys/fs/bpf"
		  : "not mounted; weir mounts it only with CAP_SYS_ADMIN");
}

static void check_offloads(struct doctor *doctor, const char *interface)
{
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	const unsigned offloads = weir_offloads_get(fd, interface);
	char fix[WEIR_OFFLOADS_COMMAND_SIZE];

	record(doctor, "offloads", offloads ? ADVICE : OK,
	       weir_offloads_command(interface, offloads, fix), "%s %s", interface,
	       offloads ? "merges frames; --inline stops that while it runs" : "merges no frames");
	if (fd >= 0)
		close(fd);
}

/* Every host uses some interface, so that is a problem only for one that was named. */
static void check_lockout(struct doctor *doctor, const char *interface, bool named)
{
	char use[WEIR_LOCKOUT_TEXT_SIZE];
	struct weir_err err;

	if (weir_lockout_find(interface, use, &err))
		record(doctor, "lockout", ADVICE, "look at `ip address` and `ip route`", "%s",
		       err.text);
	else if (use[0])
		record(doctor, "lockout", named ? PROBLEM : ADVICE,
		       "give --inline other interfaces, or reach this host through another one",
		       "%s, so --inline would cut the host off there", use);
	else if (named)
		record(doctor, "lockout", OK, "",
		       "%s carries no address or default route of this host", interface);
}

static void check_interface(struct doctor *doctor, const char *interface, bool named)
{
	check_lockout(doctor, interface, named);
	check_offloads(doctor, interface);
}

static void check_all_interfaces(struct doctor *doctor)
{
	struct if_nameindex *interfaces = if_nameindex();
	unsigned n = 0;

	for (struct if_nameindex *entry = interfaces; entry && entry->if_name; entry++)
		if (strcmp(entry->if_name, "lo") != 0) {
			check_interface(doctor, entry->if_name, false);
			n++;
		}
	if (interfaces)
		if_freenameindex(interfaces);
	if (!n)
		record(doctor, "offloads", OK, "", "there is no interface but loopback");
}

static void check_isolation(struct doctor *doctor)
{
	char cpus[TEXT_SIZE];
	const bool any = *read_line("/sys/devices/system/cpu", "isolated", cpus);

	record(doctor, "isolation", any ? OK : ADVICE,
	       "boot with isolcpus=LIST nohz_full=LIST rcu_nocbs=LIST, for the CPUs of the worker lcores",
	       "%s%s",
	       any ? "isolated CPUs: " : "no CPU is isolated, so other work can delay an lcore",
	       cpus);
}

static void record_alarm(struct doctor *doctor, const struct weir_alarm *alarm)
{
	record(doctor, alarm->check, alarm->no_fault ? ADVICE : PROBLEM, alarm->fix, "%s: %s",
	       alarm->label, alarm->text);
}

/* Says nothing of an instance that is not running and has left nothing on a wire. */
static void check_instance(struct doctor *doctor, const char *instance)
{
	struct weir_alarm alarms[WEIR_ALARMS_MAX];
	struct weir_err err;
	json_t *stats;

	if (weirctl_find_outage(instance, &alarms[0])) {
		record_alarm(doctor, &alarms[0]);
		return;
	}

	const int status = weir_client_command(instance, "show stats", NULL, &stats, &err);

	if (status == -EACCES)
		record(doctor, "instance", ADVICE, "run the doctor as root", "%s", err.text);
	else if (status && status != -ECONNREFUSED)
		record(doctor, "instance", PROBLEM, "look in weir's log, or restart it", "%s",
		       err.text);
	if (status)
		return;

	const unsigned n = weir_alarms_find(stats, alarms);

	for (unsigned i = 0; i < n; i++)
		record_alarm(doctor, &alarms[i]);
	if (!n)
		record(doctor, "instance", OK, "", "weir '%s' is forwarding", instance);
	if (!n && weir_member_count(stats, "missed"))
		record(doctor, "overload", ADVICE, WEIR_FIX_FOR_OVERLOAD,
		       "the ports have missed %lld packets; unless an rx was stopped, weir was the bottleneck",
		       weir_member_count(stats, "missed"));
	json_decref(stats);
}

/* As DPDK does, takes an address with or without its domain. */
static bool find_pci_device(const char *name, char path[TEXT_SIZE])
{
	static const char longest[] = "00000000:00:00.0";

	if (strlen(name) >= sizeof(longest) || !strchr(name, ':') || strchr(name, '/'))
		return false;
	snprintf(path, TEXT_SIZE, PCI_DEVICES "%s%s",
		 strchr(name, ':') == strrchr(name, ':') ? "0000:" : "", name);
	return !access(path, F_OK);
}

static void print_checks(const json_t *checks)
{
	const json_t *check;
	size_t i;

	json_array_foreach(checks, i, check) {
		const char *fix = json_string_value(json_object_get(check, "fix"));

		printf("%-8s %-10s %s\n", json_string_value(json_object_get(check, "status")),
		       json_string_value(json_object_get(check, "check")),
		       json_string_value(json_object_get(check, "finding")));
		if (fix)
			printf("%19s fix: %s\n", "", fix);
	}
}

int weirctl_doctor(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	struct doctor doctor = { .pci_fault = ADVICE };
	char device[TEXT_SIZE];

	for (unsigned i = 0; i < command->n_list; i++) {
		if (find_pci_device(command->list[i], device))
			doctor.pci_fault = PROBLEM;
		else if (!if_nametoindex(command->list[i]))
			return weir_fail(err, -EINVAL,
					 "'%s' is neither an interface nor a PCI device here",
					 command->list[i]);
	}

	doctor.checks = json_array();
	check_instance(&doctor, ctl->instance);

	const bool instance_is_faulty = doctor.n_problems;

	if (!command->n_list || doctor.pci_fault == PROBLEM) {
		check_hugepages(&doctor);
		check_iommu(&doctor);
	}
	if (!command->n_list) {
		check_all_bindings(&doctor);
		check_all_interfaces(&doctor);
	}
	for (unsigned i = 0; i < command->n_list; i++) {
		if (find_pci_device(command->list[i], device))
			check_binding(&doctor, device);
		else
			check_interface(&doctor, command->list[i], true);
	}
	check_bpffs(&doctor);
	check_isolation(&doctor);

	json_t *result = json_pack("{so}", "checks", doctor.checks);

	if (ctl->json)
		weir_render(stdout, command->form->layout, result, true);
	else
		print_checks(doctor.checks);
	json_decref(result);
	if (instance_is_faulty)
		return weir_fail(err, -EIO, "instance '%s' is not in order: %u problem%s",
				 ctl->instance, doctor.n_problems,
				 doctor.n_problems == 1 ? "" : "s");
	if (doctor.n_problems)
		return weir_fail(err, -ENODEV, "weir cannot use these devices yet: %u problem%s",
				 doctor.n_problems, doctor.n_problems == 1 ? "" : "s");
	return 0;
}
