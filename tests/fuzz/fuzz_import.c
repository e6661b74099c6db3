/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Input: LibreQoS's sheet of devices and, after a zero byte, its network. What the import prints
 * must parse as commands.
 */
#include "bpf/weirctl/weirctl.h"
#include "cli/handlers.h"
#include "cli/script.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct file {
	int fd;
	char path[32];
};

static struct file file_of(const uint8_t *data, size_t size)
{
	struct file file = { memfd_create("input", 0) };

	if (write(file.fd, data, size) != (ssize_t)size)
		abort();
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const size_t sheet_bytes = strnlen((const char *)data, size);
	const size_t start = WEIR_MIN(sheet_bytes + 1, size);
	const struct file devices = file_of(data, sheet_bytes),
			  network = file_of(data + start, size - start), output = file_of(data, 0);
	const char *const paths[] = { network.path };
	const struct weir_command command = { .file = devices.path,
					      .list = paths,
					      .n_list = start < size };
	struct weir_script script = { 0 };
	struct weir_err err;

	dup2(output.fd, STDOUT_FILENO);
	if (!weirctl_import_libreqos(NULL, &command, &err) &&
	    weir_script_read(&script, output.path, &err)) {
		fprintf(stderr, "%s\n", err.text);
		abort();
	}
	weir_script_free(&script);
	close(devices.fd);
	close(network.fd);
	close(output.fd);
	return 0;
}
