/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses the doctor's checks, adds the instance's alarms, and prints the findings. */
#include "bpf/weirctl/doctor.h"

#include "bpf/weirctl/doctor_checks.h"
#include "bpf/weirctl/outage.h"
#include "cli/figures.h"
#include "cli/protocol.h"
#include "cli/render.h"

#include <errno.h>
#include <net/if.h>
#include <stdarg.h>

void doctor_record(struct doctor *doctor, const char *check, enum verdict verdict, const char *fix,
		   const char *format, ...)
{
	static const char *const names[] = { "ok", "advice", "problem" };
	char finding[2 * DOCTOR_TEXT_SIZE];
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

static void record_alarm(struct doctor *doctor, const struct weir_alarm *alarm)
{
	doctor_record(doctor, alarm->check, alarm->no_fault ? ADVICE : PROBLEM, alarm->fix,
		      "%s: %s", alarm->label, alarm->text);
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
		doctor_record(doctor, "instance", ADVICE, "run the doctor as root", "%s", err.text);
	else if (status && status != -ECONNREFUSED)
		doctor_record(doctor, "instance", PROBLEM, "look in weir's log, or restart it",
			      "%s", err.text);
	if (status)
		return;

	const unsigned n = weir_alarms_find(stats, alarms);

	for (unsigned i = 0; i < n; i++)
		record_alarm(doctor, &alarms[i]);
	if (!n)
		doctor_record(doctor, "instance", OK, "", "weir '%s' is forwarding", instance);
	if (!n && weir_member_count(stats, "missed"))
		doctor_record(
			doctor, "overload", ADVICE, WEIR_FIX_FOR_OVERLOAD,
			"the ports have missed %lld packets; unless an rx was stopped, weir was the bottleneck",
			weir_member_count(stats, "missed"));
	json_decref(stats);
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
	char device[DOCTOR_TEXT_SIZE];

	for (unsigned i = 0; i < command->n_list; i++) {
		if (doctor_find_pci_device(command->list[i], device))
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
		doctor_check_hugepages(&doctor);
		doctor_check_iommu(&doctor);
	}
	if (!command->n_list) {
		doctor_check_all_bindings(&doctor);
		doctor_check_all_interfaces(&doctor);
	}
	for (unsigned i = 0; i < command->n_list; i++) {
		if (doctor_find_pci_device(command->list[i], device))
			doctor_check_pci_device(&doctor, device);
		else
			doctor_check_interface(&doctor, command->list[i], true);
	}
	doctor_check_bpffs(&doctor);
	doctor_check_tun(&doctor);
	doctor_check_isolation(&doctor);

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
