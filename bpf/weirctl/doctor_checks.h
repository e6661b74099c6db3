/* SPDX-License-Identifier: BSD-3-Clause */
/* The doctor's checks, by subject. Each adds its findings to a struct doctor. */
#pragma once

#include "core/base/error.h"

#include <jansson.h>
#include <stdbool.h>

#define DOCTOR_TEXT_SIZE 256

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
WEIR_PRINTF(5, 6)
void doctor_record(struct doctor *doctor, const char *check, enum verdict verdict, const char *fix,
		   const char *format, ...);

/* doctor_machine.c */

void doctor_check_hugepages(struct doctor *doctor);
void doctor_check_iommu(struct doctor *doctor);
void doctor_check_bpffs(struct doctor *doctor);
void doctor_check_tun(struct doctor *doctor);
void doctor_check_isolation(struct doctor *doctor);
void doctor_check_all_bindings(struct doctor *doctor);

/* Finds a device's folder in sysfs. As DPDK does, takes an address with or without its domain. */
bool doctor_find_pci_device(const char *name, char path[DOCTOR_TEXT_SIZE]);

/* Also checks the NIC, if the device in this folder still has a kernel interface. */
void doctor_check_pci_device(struct doctor *doctor, const char *device);

/* doctor_interfaces.c */

void doctor_check_interface(struct doctor *doctor, const char *interface, bool named);
void doctor_check_all_interfaces(struct doctor *doctor);

/* doctor_nic.c */

/* The firmware's LLDP agent and pause frames. Says nothing of what the driver does not have. */
void doctor_check_nic(struct doctor *doctor, const char *interface);
