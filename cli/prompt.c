/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/prompt.h"

#include "cli/log.h"
#include "cli/table.h"

#include <errno.h>
#include <histedit.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>

#define HISTORY_LINES 1000
#define HISTORY_FILE ".weir_history" /* in the home directory */

#define QUIT 1

struct session {
	const struct weir_prompt *prompt;
	char text[WEIR_NAME_SIZE];
	bool pollable;
	bool ended;       /* no more input will come */
	bool cancelled;   /* by the wait hook, so an unfinished line must not run */
	bool interrupted; /* by Ctrl-C */
};

static volatile sig_atomic_t caught;

static void catch_signal(int number)
{
	caught = number;
}

/*
 * Without a wait hook, the prompt owns Ctrl-C and the return from Ctrl-Z while a line is being
 * typed. They are blocked except inside this wait, so that neither can slip by just before it.
 */
static bool wait_for_keys(struct session *session, EditLine *editor)
{
	sigset_t none;

	sigemptyset(&none);
	while (ppoll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, NULL, &none) < 0) {
		session->interrupted = caught != SIGCONT;
		if (session->interrupted)
			return false;
		el_set(editor, EL_PREP_TERM, 0);
		el_set(editor, EL_PREP_TERM, 1);
		el_set(editor, EL_REFRESH);
	}
	return true;
}

static const char *get_line(struct session *session, EditLine *editor)
{
	struct sigaction action = { .sa_handler = catch_signal }, old_interrupt, old_continue;
	const char *line;
	sigset_t old_mask;
	int length;

	session->interrupted = false;
	el_resize(editor);
	if (session->prompt->wait)
		return el_gets(editor, &length);
	sigemptyset(&action.sa_mask);
	sigaddset(&action.sa_mask, SIGINT);
	sigaddset(&action.sa_mask, SIGCONT);
	sigprocmask(SIG_BLOCK, &action.sa_mask, &old_mask);
	sigaction(SIGINT, &action, &old_interrupt);
	sigaction(SIGCONT, &action, &old_continue);
	line = el_gets(editor, &length);
	sigprocmask(SIG_SETMASK, &old_mask, NULL);
	sigaction(SIGINT, &old_interrupt, NULL);
	sigaction(SIGCONT, &old_continue, NULL);
	return line;
}

/* Unbuffered, since the wait hook cannot see into a buffer. */
static bool read_byte(struct session *session, char *byte)
{
	const struct weir_prompt *prompt = session->prompt;

	if (session->ended)
		return false;
	session->cancelled =
		prompt->wait && session->pollable && !prompt->wait(prompt->ctx, STDIN_FILENO);
	session->ended = session->cancelled || TEMP_FAILURE_RETRY(read(STDIN_FILENO, byte, 1)) != 1;
	return !session->ended;
}

/* Returns 0, QUIT or a negative errno. */
static int run_line(const struct weir_prompt *prompt, const char *line, struct weir_err *err)
{
	struct weir_command command;
	int status = weir_command_parse(line, &command, err);

	if (status || !command.n_words)
		return status;
	if (weir_command_is(&command, WEIR_ENDS_PROMPT))
		return QUIT;
	status = prompt->run(prompt->ctx, line, &command, err);
	fflush(stdout);
	return WEIR_MIN(status, 0);
}

static int run_piped(struct session *session)
{
	char line[WEIR_LINE_MAX + 2];
	struct weir_err err;
	int status = 0;

	for (unsigned number = 1; !status && !session->ended; number++) {
		size_t length = 0;
		char byte;

		while (length <= WEIR_LINE_MAX && read_byte(session, &byte) && byte != '\n')
			line[length++] = byte;
		line[length] = '\0';
		if (session->cancelled)
			break;
		if (strlen(line) < length)
			status = weir_fail(&err, -EINVAL, "this is not UTF-8 text");
		else
			status = run_line(session->prompt, line, &err);
		if (status < 0)
			weir_log("stdin:%u: %s", number, err.text);
	}
	return WEIR_MIN(status, 0);
}

static struct session *session_of(EditLine *editor)
{
	void *session;

	el_get(editor, EL_CLIENTDATA, &session);
	return session;
}

static char *prompt_text(EditLine *editor)
{
	return session_of(editor)->text;
}

static int read_character(EditLine *editor, wchar_t *character)
{
	struct session *session = session_of(editor);
	mbstate_t state = { 0 };
	char byte;

	while ((session->prompt->wait || wait_for_keys(session, editor)) &&
	       read_byte(session, &byte)) {
		const size_t length = mbrtowc(character, &byte, 1, &state);

		if (length == (size_t)-1)
			state = (mbstate_t){ 0 };
		else if (length != (size_t)-2)
			return 1;
	}
	*character = L'\0';
	return 0;
}

static void list_words(const json_t *words)
{
	struct weir_table table = { 0 };
	const int width = weir_columns(stdout);
	size_t longest = 0, per_row, i;
	const json_t *word;

	json_array_foreach(words, i, word)
		longest = WEIR_MAX(longest, json_string_length(word));
	per_row = WEIR_MIN(WEIR_MAX(width / (longest + 2), 1), WEIR_TABLE_COLUMNS);
	json_array_foreach(words, i, word) {
		if (i % per_row == 0)
			weir_table_row(&table);
		weir_table_cell(&table, "%s", json_string_value(word));
	}
	putchar('\n');
	weir_table_flush(&table, width, stdout);
}

/* Extends the typed word to what all the words share, or else lists them. */
static unsigned char apply_completion(EditLine *editor, const char *typed, const json_t *words)
{
	const char *first = json_string_value(json_array_get(words, 0));
	const char *last = json_string_value(json_array_get(words, json_array_size(words) - 1));
	char text[PATH_MAX];
	size_t shared = 0;

	if (!first)
		return CC_ERROR;
	while (first[shared] && first[shared] == last[shared])
		shared++;
	while (shared && (first[shared] & 0xc0) == 0x80)
		shared--;
	if (first != last && shared <= strlen(typed)) {
		list_words(words);
		return CC_REDISPLAY;
	}
	snprintf(text, sizeof(text), "%.*s%s", (int)shared, first,
		 first == last && shared && first[shared - 1] != '/' ? " " : "");
	el_deletestr(editor, mbstowcs(NULL, typed, 0));
	el_insertstr(editor, text);
	return CC_REFRESH;
}

static unsigned char complete(EditLine *editor, int key)
{
	const struct weir_prompt *prompt = session_of(editor)->prompt;
	const LineInfo *info = el_line(editor);
	char *line = strndup(info->buffer, info->cursor - info->buffer);
	json_t *names, *words;
	unsigned char action;

	if (!line)
		return CC_ERROR;
	names = prompt->names ? prompt->names(prompt->ctx) : NULL;
	words = weir_complete(line, names);
	action =
		apply_completion(editor, strrchr(line, ' ') ? strrchr(line, ' ') + 1 : line, words);
	json_decref(words);
	json_decref(names);
	free(line);
	return action;
}

static void edit_lines(struct session *session, EditLine *editor, History *past)
{
	const char *home = getenv("HOME");
	char path[PATH_MAX] = "";
	struct weir_err err;
	HistEvent event;

	if (home)
		snprintf(path, sizeof(path), "%s/" HISTORY_FILE, home);
	history(past, &event, H_SETSIZE, HISTORY_LINES);
	history(past, &event, H_SETUNIQUE, 1);
	history(past, &event, H_LOAD, path);
	for (int status = 0; status != QUIT;) {
		const char *line = get_line(session, editor);

		if (!line || session->interrupted || session->ended) {
			putchar('\n');
			if (!session->interrupted)
				break;
			continue;
		}
		if (line[strspn(line, " \t\n")]) {
			history(past, &event, H_ENTER, line);
			history(past, &event, H_SAVE, path);
		}
		status = run_line(session->prompt, line, &err);
		if (status < 0)
			weir_log("%s", err.text);
	}
}

static int run_terminal(struct session *session)
{
	EditLine *editor;
	History *past;
	int status = 0;

	setlocale(LC_CTYPE, "C.UTF-8"); /* the language's own encoding */
	editor = el_init("weir", stdin, stdout, stderr);
	past = history_init();
	if (editor && past) {
		el_set(editor, EL_CLIENTDATA, session);
		el_set(editor, EL_PROMPT, prompt_text);
		el_set(editor, EL_EDITOR, "emacs");
		el_set(editor, EL_HIST, history, past);
		el_set(editor, EL_GETCFN, read_character);
		/* The narrow form leaks its copies of the two strings. */
		el_wset(editor, EL_ADDFN, L"weir-complete", L"Complete a word", complete);
		el_set(editor, EL_BIND, "^I", "weir-complete", NULL);
		el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
		el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
		edit_lines(session, editor, past);
	} else {
		weir_log("out of memory");
		status = -ENOMEM;
	}
	if (past)
		history_end(past);
	if (editor)
		el_end(editor);
	return status;
}

int weir_prompt_run(const struct weir_prompt *prompt)
{
	struct session session = { .prompt = prompt };
	const bool terminal = isatty(STDIN_FILENO);
	struct stat input;

	session.pollable = terminal || (fstat(STDIN_FILENO, &input) == 0 &&
					(S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode)));
	snprintf(session.text, sizeof(session.text), "%s> ", prompt->name);
	return terminal ? run_terminal(&session) : run_piped(&session);
}
