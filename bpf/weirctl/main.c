/* SPDX-License-Identifier: BSD-3-Clause */
/* weirctl's options and exit status. */
#include "bpf/weirctl/weirctl.h"

#include "bpf/weirctl/fleet/fleet.h"
#include "cli/help.h"
#include "cli/log.h"
#include "cli/prompt.h"
#include "cli/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	EXIT_USAGE = 2
};

struct options {
	const char *name, *complete;
	struct weir_fleet_options fleet;
	bool json, help, version;
	int n_words;
	char **words; /* of the command */
};

static void print_usage(void)
{
	puts("Usage: weirctl [OPTION]... [COMMAND]...\n"
	     "Controls weir. With no command, gives a prompt.\n"
	     "\n"
	     "  --name INSTANCE     the instance to control (default: default)\n"
	     "  --json              print each result as one line of JSON\n"
	     "  --fleet URL         act on the job at nats://HOST:PORT[,HOST:PORT].../JOB, or tls://\n"
	     "  --fleet-creds FILE  a NATS .creds file, or one line: USER:PASSWORD or TOKEN\n"
	     "  --fleet-ca FILE     the certificates that vouch for the servers\n"
	     "  --fleet-cert FILE   our own certificate\n"
	     "  --fleet-key FILE    and its private key\n"
	     "  --complete LINE     print the words that could end LINE, for a shell\n"
	     "  -h, --help          print this text\n"
	     "  --version           print the version\n");
	weir_help_summary(stdout);
}

static bool is_option(const char *arg, const char *option)
{
	const size_t length = strlen(option);

	return !strncmp(arg, option, length) && (!arg[length] || arg[length] == '=');
}

/*
 * Options may follow the command. getopt cannot allow that, because commands have
 * words of their own such as -1 and --pid.
 */
static int parse_options(int argc, char **argv, struct options *options, struct weir_err *err)
{
	const struct {
		const char *option;
		bool *flag;
		const char **value;
	} table[] = {
		{ "--name", .value = &options->name },
		{ "--json", &options->json },
		{ "--fleet", .value = &options->fleet.url },
		{ "--fleet-creds", .value = &options->fleet.creds },
		{ "--fleet-ca", .value = &options->fleet.ca },
		{ "--fleet-cert", .value = &options->fleet.cert },
		{ "--fleet-key", .value = &options->fleet.key },
		{ "--complete", .value = &options->complete },
		{ "--help", &options->help },
		{ "-h", &options->help },
		{ "--version", &options->version },
	};

	options->words = argv + 1;
	for (int i = 1; i < argc; i++) {
		char *arg = argv[i], *equals = strchr(arg, '=');
		size_t row = 0;

		while (row < WEIR_LENGTH(table) && !is_option(arg, table[row].option))
			row++;
		if (row == WEIR_LENGTH(table)) {
			if (arg[0] == '-' && !options->n_words)
				return weir_fail(err, -EINVAL,
						 "unknown option '%.*s'; see weirctl --help",
						 (int)strcspn(arg, "="), arg);
			options->words[options->n_words++] = arg;
		} else if (table[row].flag) {
			if (equals)
				return weir_fail(err, -EINVAL, "%s takes no value",
						 table[row].option);
			*table[row].flag = true;
		} else if (equals || i + 1 < argc) {
			*table[row].value = equals ? equals + 1 : argv[++i];
		} else {
			return weir_fail(err, -EINVAL, "%s needs a value", arg);
		}
	}
	return 0;
}

static int run_typed(void *ctl, const char *line, const struct weir_command *command,
		     struct weir_err *err)
{
	const int status = weirctl_run(ctl, line, command, err);

	fflush(stdout);
	return status;
}

static json_t *live_names(void *ctl)
{
	return weirctl_names(ctl);
}

static int run_words(struct weirctl *ctl, const struct options *options, struct weir_err *err)
{
	char *line = weir_command_join(options->n_words, options->words);
	struct weir_command command;

	if (!line)
		return weir_fail(err, -ENOMEM, "out of memory");

	int status = weir_command_parse(line, &command, err);

	if (!status)
		status = weirctl_run(ctl, line, &command, err);
	free(line);
	return status;
}

static void print_completions(const struct options *options)
{
	json_t *names = weirctl_names(&(struct weirctl){ .instance = options->name });
	json_t *words = weir_complete(options->complete, names), *word;
	size_t i;

	json_array_foreach(words, i, word)
		puts(json_string_value(word));
	json_decref(words);
	json_decref(names);
}

/* Leaves err empty if the failure has been reported already. */
static int run(const struct options *options, struct weir_err *err)
{
	struct weirctl ctl = { .instance = options->name, .json = options->json };
	const struct weir_prompt prompt = { "weirctl", &ctl, run_typed, live_names };
	const struct weir_fleet_options *fleet = &options->fleet;
	char socket[WEIR_SOCKET_PATH_SIZE];

	if (weir_socket_path(ctl.instance, socket, err))
		return -EINVAL;
	if (options->complete) {
		print_completions(options);
		return 0;
	}
	if (!fleet->url && (fleet->creds || fleet->ca || fleet->cert || fleet->key))
		return weir_fail(err, -EINVAL, "credentials and certificates need --fleet URL");

	int status = fleet->url ? weir_fleet_new(&ctl.fleet, fleet, err) : 0;

	if (!status)
		status =
			options->n_words ? run_words(&ctl, options, err) : weir_prompt_run(&prompt);
	weir_fleet_free(ctl.fleet);
	return status;
}

int main(int argc, char **argv)
{
	struct options options = { .name = "default" };
	struct weir_err err = { "" };
	int status = parse_options(argc, argv, &options, &err);

	if (!status && options.help)
		print_usage();
	else if (!status && options.version)
		puts("weirctl " WEIR_VERSION);
	else if (!status)
		status = run(&options, &err);
	if (!status && (fflush(stdout) || ferror(stdout)))
		status = weir_fail(&err, -EIO, "cannot write the result: %s", strerror(errno));
	if (!status)
		return EXIT_SUCCESS;
	if (err.text[0])
		weir_log("%s", err.text);
	return status == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
