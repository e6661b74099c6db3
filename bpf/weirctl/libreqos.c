/* SPDX-License-Identifier: BSD-3-Clause */
/* `import libreqos`: makes a tree of classes from LibreQoS's two files, and prints it. */
#include "bpf/weirctl/sheet.h"
#include "bpf/weirctl/weirctl.h"
#include "cli/figures.h"
#include "cli/files.h"
#include "cli/handlers.h"
#include "cli/log.h"
#include "cli/render.h"
#include "config/classes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum column {
	CIRCUIT,
	PARENT,
	IPV4,
	IPV6,
	DOWN_MIN,
	UP_MIN,
	DOWN_MAX,
	UP_MAX,
};

static const char *const columns[] = {
	"Circuit ID",
	"Parent Node",
	"IPv4",
	"IPv6",
	"Download Min Mbps",
	"Upload Min Mbps",
	"Download Max Mbps",
	"Upload Max Mbps",
	NULL,
};

struct import {
	json_t *circuits; /* by id, in the order of the sheet: { place, parent, rates, nets } */
	json_t *nodes;    /* by name: the name of the class that its children go under */
	struct weir_classes *tree;
};

/* An empty cell and 0 are no rate. */
static int parse_rate(const char *text, const char *what, struct weir_rate *rate,
		      struct weir_err *err)
{
	char with_unit[WEIR_NAME_SIZE];

	*rate = (struct weir_rate){ 0 };
	snprintf(with_unit, sizeof(with_unit), "%smbit", text);
	if (!text[strspn(text, "0.")] || !weir_rate_parse(with_unit, rate, err))
		return 0;
	return weir_fail(
		err, -EINVAL, "%s: '%.40s' is not a number of Mbit/s, such as 2.5%s", what, text,
		strchr(text, ',') ? "; write it with a decimal point, and no separator of thousands"
				  : "");
}

static int check_text(const char *text, const char *what, struct weir_err *err)
{
	for (const char *c = text; *c; c += weir_text_step(c) ?: weir_blank_length(c))
		if (!weir_text_step(c) && !weir_blank_length(c))
			return weir_fail(
				err, -EINVAL,
				"%s is not printable UTF-8 text; save the sheet as CSV UTF-8",
				what);
	return 0;
}

/* Spreadsheets write long numbers like this, and so give different circuits one id. */
static bool is_rounded_number(const char *text)
{
	int length = 0;

	sscanf(text, "%*1[0-9]%*1[.,]%*[0-9]%*1[Ee]+%*[0-9]%n", &length);
	if (!length)
		sscanf(text, "%*1[0-9]%*1[Ee]+%*[0-9]%n", &length);
	return length && !text[length];
}

static int add_nets(json_t *nets, const char *cell, const char *what, struct weir_err *err)
{
	struct weir_prefix prefixes[WEIR_RANGE_PREFIXES_MAX];
	char word[2 * WEIR_PREFIX_TEXT_SIZE];

	while (*(cell += strspn(cell, ", \t\n"))) {
		const int length = strcspn(cell, ", \t\n");

		snprintf(word, sizeof(word), "%.*s", length, cell);
		cell += length;
		if (weir_prefix_parse(word, prefixes, err) < 0) {
			weir_err_prefix(err, "%s: ", what);
			return -EINVAL;
		}
		json_array_append_new(nets, json_string(word));
	}
	return 0;
}

static int read_rates(const char *const *cells, json_t *rates, struct weir_err *err)
{
	for (enum column column = DOWN_MIN; column <= UP_MAX; column++) {
		struct weir_rate rate;

		if (parse_rate(cells[column], columns[column], &rate, err))
			return -EINVAL;
		if (column >= DOWN_MAX && !rate.per_s)
			return weir_fail(err, -EINVAL, "%s must be above 0", columns[column]);
		json_array_append_new(rates, json_integer((json_int_t)rate.per_s));
	}
	return 0;
}

/* The first device of a circuit gives its plan. */
static int check_agreement(const json_t *circuit, const json_t *device, const char *id,
			   struct weir_err *err)
{
	const char *parent = weir_member_text(device, "parent");

	if (*parent && strcmp(parent, weir_member_text(circuit, "parent")) != 0)
		return weir_fail(err, -EINVAL, "circuit '%s' has another Parent Node at %s", id,
				 weir_member_text(circuit, "place"));
	if (!json_equal(json_object_get(circuit, "rates"), json_object_get(device, "rates")))
		weir_log("%s: circuit '%s' has other rates at %s, which are the ones used",
			 weir_member_text(device, "place"), id, weir_member_text(circuit, "place"));
	return 0;
}

static int take_device(void *ctx, const char *const *cells, const char *place, struct weir_err *err)
{
	const struct import *import = ctx;
	const char *id = cells[CIRCUIT];
	json_t *circuit = json_object_get(import->circuits, id), *device;
	int status;

	if (!*id)
		return weir_fail(err, -EINVAL, "the Circuit ID is empty");
	if (is_rounded_number(id))
		return weir_fail(
			err, -EINVAL,
			"the Circuit ID '%s' is a number that a spreadsheet has rounded; format that column as text",
			id);
	if (check_text(id, "the Circuit ID", err) ||
	    check_text(cells[PARENT], "the Parent Node", err))
		return -EINVAL;
	device = json_pack("{so ss s[] s[]}", "place", weir_json_text(place), "parent",
			   cells[PARENT], "rates", "nets");
	status = read_rates(cells, json_object_get(device, "rates"), err);
	if (!status && circuit)
		status = check_agreement(circuit, device, id, err);
	else if (!status)
		json_object_set(import->circuits, id, circuit = device);
	for (enum column column = IPV4; !status && column <= IPV6; column++)
		status = add_nets(json_object_get(circuit, "nets"), cells[column], columns[column],
				  err);
	json_decref(device);
	return status;
}

/* A class's name is a word of limited length. A circuit has the first claim to its own id. */
static void choose_name(const struct import *import, const char *text, bool is_circuit,
			char name[WEIR_NAME_SIZE])
{
	char stem[WEIR_NAME_SIZE] = "_";
	size_t length = 0;

	for (const char *c = text; *c;) {
		const size_t step = weir_blank_length(c) ? 0 : weir_text_step(c);

		if (length + WEIR_MAX(step, 1) >=
		    (strlen(text) < sizeof(stem) ? sizeof(stem) : sizeof(stem) - sizeof("_999999")))
			break;
		length = (char *)mempcpy(stem + length, step ? c : "_", WEIR_MAX(step, 1)) - stem;
		c += step ?: weir_blank_length(c) ?: 1;
	}
	memcpy(name, stem, sizeof(stem));
	for (unsigned suffix = 2;
	     weir_classes_find(import->tree, name) || !strcmp(name, "none") ||
	     (json_object_get(import->circuits, name) && !(is_circuit && !strcmp(name, text)));
	     suffix++) {
		while (length >= sizeof(stem) - sizeof("_999999") || (stem[length] & 0xc0) == 0x80)
			length--;
		snprintf(name, WEIR_NAME_SIZE, "%.*s_%u", (int)length, stem, suffix);
		if (suffix == 2)
			weir_log("the name for '%s' is taken, so it gets a number", text);
	}
}

static int read_node_rates(const json_t *node, struct weir_rate *rates, struct weir_err *err)
{
	static const char *const keys[] = { "downloadBandwidthMbps", "uploadBandwidthMbps" };

	for (unsigned way = 0; way < WEIR_DIRECTIONS; way++) {
		const double bits = 1e6 * json_number_value(json_object_get(node, keys[way]));

		if (!(bits >= 1 && bits <= WEIR_RATE_MAX))
			return weir_fail(err, -EINVAL, "it needs a number above 0 as %s",
					 keys[way]);
		rates[way] = (struct weir_rate){ (uint64_t)(bits + 0.5) };
	}
	return 0;
}

/* A virtual node only groups others, and is no class. */
static int add_node(struct import *import, const char *text, const json_t *node, const char *parent,
		    struct weir_err *err)
{
	const json_t *children = json_object_get(node, "children");
	struct weir_rate rates[WEIR_DIRECTIONS];
	char name[WEIR_NAME_SIZE];

	if (json_object_get(import->nodes, text))
		return weir_fail(err, -EINVAL, "there are two nodes of this name");
	if (children && !json_is_null(children) && !json_is_object(children))
		return weir_fail(err, -EINVAL, "its children are not an object");
	if (json_is_true(json_object_get(node, "virtual")))
		return json_object_set_new(import->nodes, text, json_string(parent));
	choose_name(import, text, false, name);
	json_object_set_new(import->nodes, text, json_string(name));
	return read_node_rates(node, rates, err)
		       ?: weir_classes_add(import->tree,
					   &(struct weir_class_edit){ name, parent, .rate = rates },
					   err);
}

/* NOLINTNEXTLINE(misc-no-recursion): jansson limits the depth */
static int add_nodes(struct import *import, json_t *nodes, const char *parent, struct weir_err *err)
{
	const char *text;
	json_t *node;

	json_object_foreach(nodes, text, node) {
		if (add_node(import, text, node, parent, err)) {
			weir_err_prefix(err, "node '%.80s': ", text);
			return -EINVAL;
		}
		if (add_nodes(import, json_object_get(node, "children"),
			      weir_member_text(import->nodes, text), err))
			return -EINVAL;
	}
	return 0;
}

static int read_network(struct import *import, const char *path, struct weir_err *err)
{
	json_t *network = NULL;
	json_error_t error;
	char *text;
	int status = weir_file_read_text(path, &(size_t){ 0 }, &text, err);

	if (!status &&
	    !(network = json_loads(text + weir_blank_length(text), JSON_REJECT_DUPLICATES, &error)))
		status = weir_fail(err, -EINVAL, "%s:%d: %s", path, error.line, error.text);
	else if (!status && !json_is_object(network))
		status = weir_fail(err, -EINVAL, "%s is not an object of nodes", path);
	else if (!status && (status = add_nodes(import, network, "none", err)))
		weir_err_prefix(err, "%s: ", path);
	json_decref(network);
	free(text);
	return status;
}

/* For the caller to free. */
static char *join_nets(const json_t *nets)
{
	char *text = NULL;
	size_t size, i;
	FILE *out = open_memstream(&text, &size);
	const json_t *net;

	if (!out)
		return NULL;
	json_array_foreach(nets, i, net)
		fprintf(out, "%s%s", i ? "," : "", json_string_value(net));
	fputs(i ? "" : "none", out);
	fclose(out);
	return text;
}

static int add_circuit(struct import *import, const char *id, const json_t *circuit,
		       struct weir_err *err)
{
	const char *node = weir_member_text(circuit, "parent");
	const char *parent = json_string_value(json_object_get(import->nodes, node));
	struct weir_rate rates[2 * WEIR_DIRECTIONS];
	char name[WEIR_NAME_SIZE], *nets;
	int status;

	/* With no nodes at all, the network is flat. */
	if (!parent && *node && strcasecmp(node, "none") != 0 && json_object_size(import->nodes))
		return weir_fail(err, -EINVAL, "the Parent Node '%.80s' is not in the network",
				 node);
	for (unsigned i = 0; i < WEIR_LENGTH(rates); i++)
		rates[i] = (struct weir_rate){ json_integer_value(
			json_array_get(json_object_get(circuit, "rates"), i)) };
	if (!json_array_size(json_object_get(circuit, "nets")))
		weir_log("%s: circuit '%s' has no address, so no traffic will reach its class",
			 weir_member_text(circuit, "place"), id);
	choose_name(import, id, true, name);
	nets = join_nets(json_object_get(circuit, "nets"));
	status =
		nets ? weir_classes_add(import->tree,
					&(struct weir_class_edit){ name, parent, nets,
								   rates + WEIR_DIRECTIONS, rates },
					err)
		     : weir_fail(err, -ENOMEM, "out of memory");
	free(nets);
	return status;
}

static int add_circuits(struct import *import, struct weir_err *err)
{
	const char *id;
	json_t *circuit;

	json_object_foreach(import->circuits, id, circuit) {
		const int status = add_circuit(import, id, circuit, err);

		if (status) {
			weir_err_prefix(err,
					"%s: circuit '%.80s': ", weir_member_text(circuit, "place"),
					id);
			return status;
		}
	}
	return 0;
}

int weirctl_import_libreqos(struct weirctl *ctl, const struct weir_command *command,
			    struct weir_err *err)
{
	struct import import = { json_object(), json_object(),
				 weir_classes_create(NULL, arc4random(), NULL) };
	int status = import.tree ? weirctl_sheet_read(
					   &(struct weirctl_sheet){ columns, take_device, &import },
					   command->file, err)
				 : weir_fail(err, -ENOMEM, "out of memory");

	if (!status && !json_object_size(import.circuits))
		weir_log("%s has no circuits", command->file);
	if (!status && command->n_list)
		status = read_network(&import, command->list[0], err);
	if (!status && !(status = add_circuits(&import, err))) {
		weir_classes_print(import.tree, stdout);
		if (fflush(stdout) || ferror(stdout))
			status = weir_fail(err, -EIO, "cannot write the commands: %m");
	}
	weir_classes_destroy(import.tree);
	json_decref(import.nodes);
	json_decref(import.circuits);
	return status;
}
