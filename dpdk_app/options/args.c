/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/options/args.h"

#include "cli/protocol.h"
#include "config/text.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define OPTIONS_MAX 64
#define FIRST_LONG_CODE 256
#define REPLAY_SEED 1
#define PERIOD_MIN_NS WEIR_NS_PER_MS

/* With less, a busy machine may cause bypass. */
#define STALL_TIMEOUT_NS (400 * WEIR_NS_PER_MS)
#define STALL_TIMEOUT_MIN_NS (5 * WEIR_IDLE_SLEEP_MAX_NS)
#define STALL_TIMEOUT_MAX_NS (10 * WEIR_NS_PER_S)

struct parser {
	int argc;
	char **argv;
	struct weir_args *args;
	bool given[OPTIONS_MAX];
};

static int code_of(const struct weir_flag *option)
{
	return option->letter ? option->letter : FIRST_LONG_CODE + (int)(option - weir_flags);
}

static const struct weir_flag *option_of(int code)
{
	for (const struct weir_flag *option = weir_flags; option->name; option++)
		if (code_of(option) == code)
			return option;
	return NULL;
}

static bool given(const struct parser *parser, const char *name)
{
	for (unsigned i = 0; weir_flags[i].name; i++)
		if (!strcmp(weir_flags[i].name, name))
			return parser->given[i];
	return false;
}

/* weir has no operands, so a word that is no option can only belong to the option before it. */
static const char *take_word(const struct parser *parser)
{
	return optind < parser->argc && parser->argv[optind][0] != '-' ? parser->argv[optind++]
								       : NULL;
}

static int check_choice(const char *choices, const char *text, struct weir_err *err)
{
	for (const char *choice = choices; choice && *choice;) {
		const size_t length = strcspn(choice, "|");

		if (length == strlen(text) && !strncmp(choice, text, length))
			return 0;
		choice += length + (choice[length] == '|');
	}
	return weir_fail(err, -EINVAL, "'%s' is not one of %s", text, choices);
}

static int parse_mask(const char *text, uint64_t *mask, struct weir_err *err)
{
	char *end;

	errno = 0;
	*mask = strtoull(text, &end, 16);
	if (!isxdigit((unsigned char)text[0]) || *end || errno || !*mask)
		return weir_fail(err, -EINVAL, "'%s' is not a hexadecimal mask of ports", text);
	return 0;
}

static int parse_seconds(const char *text, uint64_t *ns, struct weir_err *err)
{
	char with_unit[32];

	if (text[0] && !text[strspn(text, "0123456789.")] && strlen(text) < sizeof(with_unit) - 1) {
		snprintf(with_unit, sizeof(with_unit), "%ss", text);
		text = with_unit;
	}
	if (weir_time_parse(text, ns, err))
		return -EINVAL;
	return *ns < PERIOD_MIN_NS ? weir_fail(err, -EINVAL, "'%s' is under 1ms", text) : 0;
}

static int parse_sleep(const char *text, uint64_t *ns, struct weir_err *err)
{
	*ns = text ? 0 : WEIR_IDLE_SLEEP_NS;
	if (!text || !strcasecmp(text, "off"))
		return 0;
	if (weir_time_parse(text, ns, err))
		return -EINVAL;
	/* An lcore that slept for longer would look hung. */
	return *ns > WEIR_IDLE_SLEEP_MAX_NS
		       ? weir_fail(err, -EINVAL, "'%s' is over %s", text,
				   weir_time_format(WEIR_IDLE_SLEEP_MAX_NS).text)
		       : 0;
}

static int append(struct weir_arg_list *list, const char *text, int capacity, struct weir_err *err)
{
	if (!list->items && !(list->items = calloc(capacity, sizeof(*list->items))))
		return weir_fail(err, -ENOMEM, "out of memory");
	list->items[list->n++] = text;
	return 0;
}

static int store(struct parser *parser, const struct weir_flag *option, const char *text,
		 struct weir_err *err)
{
	void *field = (char *)parser->args + option->offset;
	const char **words = field, *second;
	uint64_t number;

	switch (option->type) {
	case WEIR_OPTION_FLAG:
		*(bool *)field = true;
		return 0;
	case WEIR_OPTION_TEXT:
		words[0] = text;
		return text[0] ? 0 : weir_fail(err, -EINVAL, "%s is empty", option->arg);
	case WEIR_OPTION_CHOICE:
		words[0] = text;
		return check_choice(option->arg, text, err);
	case WEIR_OPTION_LIST:
		return append(field, text, parser->argc, err);
	case WEIR_OPTION_PAIR:
		second = take_word(parser);
		if (!second)
			return weir_fail(err, -EINVAL, "two interfaces are needed");
		return append(field, text, parser->argc, err)
			       ?: append(field, second, parser->argc, err);
	case WEIR_OPTION_COUNT:
		if (weir_number_parse(text, 1, option->max, &number, err))
			return -EINVAL;
		*(unsigned *)field = number;
		return 0;
	case WEIR_OPTION_SEED:
		return weir_number_parse(text, 0, UINT64_MAX, field, err);
	case WEIR_OPTION_MASK:
		return parse_mask(text, field, err);
	case WEIR_OPTION_TIME:
		return weir_time_parse(text, field, err);
	case WEIR_OPTION_SECONDS:
		return parse_seconds(text, field, err);
	case WEIR_OPTION_SLEEP:
		return parse_sleep(text ? text : take_word(parser), field, err);
	}
	return 0;
}

static int refuse_unknown(const struct parser *parser, struct weir_err *err)
{
	const struct weir_flag *known = option_of(optopt);
	const char *typed = parser->argv[optind - 1];
	char word[WEIR_NAME_SIZE], candidate[WEIR_NAME_SIZE];
	struct weir_guess guess = { .word = word };

	if (known)
		return weir_fail(err, -EINVAL, "--%s takes no argument", known->name);
	if (optopt)
		snprintf(word, sizeof(word), "-%c", optopt);
	else
		snprintf(word, sizeof(word), "%.*s", (int)strcspn(typed, "="), typed);
	for (const struct weir_flag *option = weir_flags; option->name && !optopt; option++) {
		snprintf(candidate, sizeof(candidate), "--%s", option->name);
		weir_guess_offer(&guess, candidate);
	}
	if (guess.best[0])
		return weir_guess_fail(&guess, "option", err);
	return weir_fail(err, -EINVAL, "unknown option '%s'; see --help (EAL options go before --)",
			 word);
}

static void describe_to_getopt(struct option *longs, char *shorts)
{
	/* Stop at the first operand, and tell a missing argument from an unknown option. */
	shorts = stpcpy(shorts, "+:");
	for (const struct weir_flag *option = weir_flags; option->name; option++) {
		const int has_arg = option->type == WEIR_OPTION_SLEEP ? optional_argument
				    : option->arg                     ? required_argument
								      : no_argument;

		*longs++ = (struct option){ option->name, has_arg, NULL, code_of(option) };
		if (option->letter)
			shorts += sprintf(shorts, "%c%s", option->letter, option->arg ? ":" : "");
	}
}

static int read_options(struct parser *parser, struct weir_err *err)
{
	struct option longs[OPTIONS_MAX + 1] = { 0 };
	char shorts[2 * OPTIONS_MAX + 3];
	int code;

	describe_to_getopt(longs, shorts);
	optind = 0;
	while ((code = getopt_long(parser->argc, parser->argv, shorts, longs, NULL)) != -1) {
		const struct weir_flag *option = option_of(code == ':' ? optopt : code);

		if (!option)
			return refuse_unknown(parser, err);
		if (code == ':')
			return weir_fail(err, -EINVAL, "--%s needs %s", option->name, option->arg);
		if (parser->given[option - weir_flags] && option->arg &&
		    option->type != WEIR_OPTION_LIST)
			return weir_fail(err, -EINVAL, "--%s is given twice", option->name);
		parser->given[option - weir_flags] = true;
		if (store(parser, option, optarg, err)) {
			weir_err_prefix(err, "--%s: ", option->name);
			return -EINVAL;
		}
	}
	if (optind < parser->argc)
		return weir_fail(err, -EINVAL, "unexpected argument '%s'; see --help",
				 parser->argv[optind]);
	return 0;
}

/* EAL would answer one of these with a page of its own options. */
static int check_eal_words(const struct weir_args *args, struct weir_err *err)
{
	for (int i = 1; i < args->eal_argc; i++)
		for (const struct weir_flag *option = weir_flags; option->name; option++)
			if (!strncmp(args->eal_argv[i], "--", 2) &&
			    !strcmp(args->eal_argv[i] + 2, option->name) && option->letter != 'h')
				return weir_fail(err, -EINVAL,
						 "--%s is weir's own, so it goes after --",
						 option->name);
	return 0;
}

static void take_interfaces(struct weir_args *args, enum weir_way way, struct weir_arg_list list)
{
	args->way = way;
	args->interfaces = list;
}

static int choose_way(struct weir_args *args, struct weir_err *err)
{
	if (!!args->host + !!args->pair.n + !!args->ports.n > 1)
		return weir_fail(err, -EINVAL, "give only one of --host, --inline and --port");
	if (args->read_path)
		args->way = WEIR_WAY_REPLAY;
	else if (args->host)
		take_interfaces(args, WEIR_WAY_HOST, (struct weir_arg_list){ &args->host, 1 });
	else if (args->pair.n)
		take_interfaces(args, WEIR_WAY_INLINE, args->pair);
	else if (args->ports.n)
		take_interfaces(args, WEIR_WAY_PORTS, args->ports);
	else if (args->eal_argc)
		args->way = WEIR_WAY_EAL;
	else if (args->check)
		args->way = WEIR_WAY_NONE;
	else
		return weir_fail(
			err, -EINVAL,
			"no ports: give --read FILE, --host IFACE, --inline IFACE IFACE, --port IFACE, or EAL options "
			"followed by --; see --help");
	return 0;
}

static int check_way(const struct weir_flag *option, enum weir_way way, struct weir_err *err)
{
	if (!option->ways || (option->ways & way))
		return 0;
	if (way == WEIR_WAY_REPLAY)
		return weir_fail(err, -EINVAL, "--%s cannot be used with --read", option->name);
	if (way == WEIR_WAY_HOST && option->ways & WEIR_WAY_INLINE)
		return weir_fail(err, -EINVAL, "--%s cannot be used with --host", option->name);
	return weir_fail(err, -EINVAL, "--%s needs %s", option->name,
			 option->ways == WEIR_WAY_REPLAY ? "--read"
			 : option->ways == WEIR_WAY_EAL  ? "EAL ports"
			 : option->ways & WEIR_WAY_EAL ? "live ports, such as --inline or EAL ports"
			 : option->ways & WEIR_WAY_HOST ? "--inline, --port or --host"
							: "--inline or --port");
}

static int find_group(const char *name, gid_t *gid, struct weir_err *err)
{
	const struct group *group = getgrnam(name);

	if (!group)
		return weir_fail(err, -EINVAL, "--socket-group: there is no group '%s'", name);
	*gid = group->gr_gid;
	return 0;
}

static int check_together(const struct parser *parser, struct weir_err *err)
{
	struct weir_args *args = parser->args;
	char path[WEIR_SOCKET_PATH_SIZE];
	uint32_t ppm;

	for (unsigned i = 0; weir_flags[i].name; i++)
		if (parser->given[i] && check_way(&weir_flags[i], args->way, err))
			return -EINVAL;
	if (args->socket_group && find_group(args->socket_group, &args->socket_gid, err))
		return -EINVAL;
	if (args->read_path && args->eal_argc > 1)
		return weir_fail(err, -EINVAL,
				 "--read uses no EAL options; leave out those before --");
	if (args->interactive && args->stats_period_ns)
		return weir_fail(err, -EINVAL, "--stats-period would write over the prompt of -i");
	if (args->stall_timeout_ns < STALL_TIMEOUT_MIN_NS ||
	    args->stall_timeout_ns > STALL_TIMEOUT_MAX_NS)
		return weir_fail(err, -EINVAL, "--stall-timeout must be from %s to %s",
				 weir_time_format(STALL_TIMEOUT_MIN_NS).text,
				 weir_time_format(STALL_TIMEOUT_MAX_NS).text);
	if (args->shed && weir_fraction_parse(args->shed, &ppm, err)) {
		weir_err_prefix(err, "--shed: ");
		return -EINVAL;
	}
	return weir_socket_path(args->name, path, err);
}

static int fill_defaults(const struct parser *parser, struct weir_err *err)
{
	struct weir_args *args = parser->args;

	if (args->way & WEIR_WAYS_KERNEL && !given(parser, "idle-sleep"))
		args->idle_sleep_ns = WEIR_IDLE_SLEEP_NS;
	if (given(parser, "seed"))
		return 0;
	args->seed = REPLAY_SEED;
	if (args->way != WEIR_WAY_REPLAY && getrandom(&args->seed, sizeof(args->seed), 0) < 0)
		return weir_fail(err, -errno, "cannot get a random seed: %m");
	return 0;
}

int weir_args_parse(int argc, char **argv, struct weir_args *args, struct weir_err *err)
{
	struct parser parser = { .argc = argc, .argv = argv, .args = args };
	int status;

	*args = (struct weir_args){ .name = "default",
				    .eal_argv = argv,
				    .stall_timeout_ns = STALL_TIMEOUT_NS };
	for (int i = 1; i < argc && !args->eal_argc; i++)
		if (!strcmp(argv[i], "--"))
			args->eal_argc = i;
	/* The `--` stands in for the program's name. */
	parser.argc -= args->eal_argc;
	parser.argv += args->eal_argc;

	status = read_options(&parser, err);
	if (status || args->help || args->version)
		return status;
	if (check_eal_words(args, err) || choose_way(args, err) || check_together(&parser, err))
		return -EINVAL;
	return fill_defaults(&parser, err);
}

void weir_args_free(struct weir_args *args)
{
	free(args->commands.items);
	free(args->write_paths.items);
	free(args->pair.items);
	free(args->ports.items);
}
