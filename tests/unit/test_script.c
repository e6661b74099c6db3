/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading and saving files, and the requests that carry them. */
#include "cli/files.h"
#include "cli/protocol.h"
#include "tests/unit/language.h"

#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/weir-test-XXXXXX";
static struct weir_script script;
static struct weir_request request;

static int enter_folder(void **state)
{
	return !mkdtemp(folder) || chdir(folder) || mkdir("sub", 0700);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static int remove_folder(void **state)
{
	weir_script_free(&script);
	return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *path, const char *text, unsigned times)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	while (times--)
		fputs(text, file);
	fclose(file);
}

static int read_afresh(const char *path)
{
	weir_script_free(&script);
	return weir_script_read(&script, path, &err);
}

static void assert_line(unsigned index, const char *file, unsigned number, const char *text)
{
	assert_in_range(index + 1, 1, script.n_lines);
	assert_string_equal(script.lines[index].file, file);
	assert_int_equal(script.lines[index].number, number);
	assert_contains(script.lines[index].text, text);
}

static void files_are_read_as_editors_save_them(void **state)
{
	put("a", "\xef\xbb\xbf# caf\xe9\r\nstart # now\r\n\r\n\tstop\rshow stats\n\nquit", 1);
	assert_ok(read_afresh("a"));
	assert_int_equal(script.n_lines, 4);
	assert_string_equal(script.lines[0].text, "start");
	assert_line(1, "a", 4, "stop");
	assert_line(2, "a", 5, "show stats");
	assert_line(3, "a", 7, "quit");
	assert_false(script.declares_stages);
}

static void load_includes_a_file_beside_the_one_that_names_it(void **state)
{
	put("sub/outer", "start\nload inner\nstop\n", 1);
	put("sub/inner", "\nstage add a rx port 0\n", 1);
	assert_ok(read_afresh("sub/outer"));
	assert_line(1, "sub/inner", 2, "stage add");
	assert_line(2, "sub/outer", 3, "stop");
	assert_true(script.declares_stages);

	put("sub/inner", "\n\nstrat\n", 1);
	assert_int_equal(read_afresh("sub/outer"), -EINVAL);
	assert_string_equal(err.text,
			    "sub/inner:3: unknown command 'strat'; did you mean 'start'?");
	unlink("sub/inner");
	assert_refused(read_afresh("sub/outer"),
		       "sub/outer:2: cannot read sub/inner: No such file");
}

static void what_is_not_a_script_is_refused(void **state)
{
	assert_refused(read_afresh("sub"), "Is a directory");
	assert_refused(read_afresh("/dev/zero"), "not UTF-8 text");
	put("a", "load a\nload a\n", 1);
	assert_refused(read_afresh("a"), "a:1: load is nested too deeply");
	put("a", "\n", WEIR_SCRIPT_LINES_MAX);
	assert_ok(read_afresh("a"));
	put("b", "load a\n", 1);
	assert_refused(read_afresh("b"), "too many lines");
	put("a", "########", WEIR_TEXT_BYTES_MAX / 8 + 1);
	assert_refused(read_afresh("a"), "too large");
}

static int note_then_fail_on_stop(void *ctx, const struct weir_command *command,
				  const struct weir_notes *notes, struct weir_err *error)
{
	weir_note(notes, "%s", command->syntax);
	return !strcmp(command->syntax, "stop") ? weir_fail(error, -EBUSY, "no") : 0;
}

static void running_stops_at_a_failure_and_says_where(void **state)
{
	json_t *noted = json_array();
	const struct weir_notes notes = weir_notes_to_array(noted);
	char *reply;

	put("a", "start\n\nstop\nquit\n", 1);
	assert_ok(read_afresh("a"));
	reply = weir_reply_encode(
		weir_script_run(&script, note_then_fail_on_stop, NULL, &notes, &err), &err, noted,
		NULL);
	assert_string_equal(reply, "{\"ok\":false,\"notes\":[\"a:1: start\",\"a:3: stop\"],"
				   "\"error\":\"a:3: no\",\"errno\":16}");
	free(reply);
}

static void save_keeps_the_mode_and_the_link(void **state)
{
	struct stat status;

	put("real", "stop\n", 1);
	assert_int_equal(chmod("real", 0640) | symlink("real", "link"), 0);
	assert_ok(weir_file_save("link", "start\n", &err));
	assert_ok(read_afresh("real"));
	assert_line(0, "real", 1, "start");
	assert_int_equal(stat("real", &status), 0);
	assert_int_equal(status.st_mode & ACCESSPERMS, 0640);
	assert_int_equal(weir_file_save("sub", "start\n", &err), -EIO);
	assert_contains(err.text, "not a regular file");
}

static void a_save_that_fails_halfway_leaves_the_old_file_alone(void **state)
{
	struct rlimit limit;
	int status;

	assert_int_equal(mkdir("own", 0700) | getrlimit(RLIMIT_FSIZE, &limit), 0);
	put("own/a", "stop\n", 1);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 8, limit.rlim_max });
	status = weir_file_save("own/a", "start\nshow stats\n", &err);
	setrlimit(RLIMIT_FSIZE, &limit);
	assert_int_equal(status, -EIO);
	assert_ok(read_afresh("own/a"));
	assert_line(0, "own/a", 1, "stop");
	assert_int_equal(unlink("own/a"), 0);
	assert_int_equal(rmdir("own"), 0); /* no draft is left */
}

static int decode(const char *line)
{
	return weir_request_decode(line, strlen(line), &request, &err);
}

static void requests_are_decoded(void **state)
{
	assert_ok(decode("{\"command\": \"set shed a 0.5\"}"));
	assert_int_equal(request.kind, WEIR_REQUEST_COMMAND);
	assert_int_equal(request.command.ppm, 500000);
	assert_ok(decode("{\"names\": true}"));
	assert_int_equal(request.kind, WEIR_REQUEST_NAMES);
	assert_ok(decode("{\"load\": [{\"file\": \"f\", \"line\": 7, \"text\": \"stop\"}]}"));
	assert_int_equal(request.kind, WEIR_REQUEST_LOAD);
	assert_int_equal(request.script.lines[0].number, 7);
	weir_script_free(&request.script);
}

static void a_client_cannot_make_weir_open_files_or_quit(void **state)
{
	put("a", "start\n", 1);
	assert_refused(decode("{\"command\": \"load a\"}"), "cannot be sent");
	assert_refused(decode("{\"command\": \"save a\"}"), "cannot be sent");
	assert_refused(decode("{\"command\": \"quit\"}"), "cannot be sent");
	assert_refused(decode("{\"load\": [{\"file\": \"f\", \"line\": 1, \"text\": \"load a\"}]}"),
		       "f:1: weir does not open files");
	assert_refused(decode("{\"load\": [{\"file\": \"f\", \"line\": 2, \"text\": \"save a\"}]}"),
		       "f:2: 'save FILE' cannot be sent");
}

static void garbled_requests_are_refused(void **state)
{
	const size_t size = 5 * (WEIR_SCRIPT_LINES_MAX + 2);
	char *brackets = memset(calloc(size + 1, 1), '[', size);

	assert_refused(decode("show stats"), "not JSON");
	assert_refused(decode("{\"command\": 1}"), "no command, load, names or capture");
	assert_refused(decode("{\"capture\": \"quit\"}"), "no capture command");
	assert_refused(decode("{\"command\": \"\"}"), "empty");
	assert_refused(decode("{\"load\": [{}]}"), "each line needs");
	assert_refused(decode(brackets), "too large");
	free(brackets);
}

static void an_instance_name_cannot_leave_the_folder(void **state)
{
	char path[WEIR_SOCKET_PATH_SIZE];
	json_t *result;

	setenv("WEIR_RUN_DIR", ".", 1);
	assert_ok(weir_socket_path("edge-1.a", path, &err));
	assert_string_equal(path, "./edge-1.a.sock");
	assert_refused(weir_socket_path("a/b", path, &err), "cannot name an instance");
	assert_refused(weir_socket_path("..", path, &err), "cannot name an instance");
	assert_refused(weir_socket_path("", path, &err), "cannot name an instance");
	assert_int_equal(weir_client_command("absent", "stop", NULL, &result, &err), -ECONNREFUSED);
	assert_contains(err.text, "is not running");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_are_read_as_editors_save_them),
		cmocka_unit_test(load_includes_a_file_beside_the_one_that_names_it),
		cmocka_unit_test(what_is_not_a_script_is_refused),
		cmocka_unit_test(running_stops_at_a_failure_and_says_where),
		cmocka_unit_test(save_keeps_the_mode_and_the_link),
		cmocka_unit_test(a_save_that_fails_halfway_leaves_the_old_file_alone),
		cmocka_unit_test(requests_are_decoded),
		cmocka_unit_test(a_client_cannot_make_weir_open_files_or_quit),
		cmocka_unit_test(garbled_requests_are_refused),
		cmocka_unit_test(an_instance_name_cannot_leave_the_folder),
	};

	return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
