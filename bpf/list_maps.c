/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/list_maps.h"

#include "config/selectors.h"
#include "config/text.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "list.skel.h"

#define PIN_START "list_"
#define BATCH_ENTRIES 4096

/* A hash takes 16 bytes for each address that it could hold, so it has only so much to spare. */
#define SPARE_ADDRESSES 65536

static const char *const pin_endings[WEIR_LIST_MAPS] = { "_addresses", "_prefixes" };
static const char *const map_names[WEIR_LIST_MAPS] = { "list_addresses", "list_prefixes" };

struct path {
	char text[PATH_MAX];
};

static struct path pin_path(const char *dir, const char *name, unsigned map)
{
	char escaped[WEIR_ESCAPED_NAME_SIZE];
	struct path path;

	weir_name_escape(escaped, name);
	snprintf(path.text, sizeof(path.text), "%s/" PIN_START "%s%s", dir, escaped,
		 pin_endings[map]);
	return path;
}

static struct weir_list_key key_of(const struct weir_prefix *prefix)
{
	struct weir_list_key key = { WEIR_LIST_VERSION_BITS + prefix->length,
				     prefix->ipv6 ? 6 : 4 };

	weir_prefix_to_bytes(prefix, key.address);
	return key;
}

static struct weir_list_value value_of(const struct weir_list_entry *entry)
{
	return (struct weir_list_value){ entry->deadline_ns, entry->prefix.length, entry->origin };
}

static unsigned map_for(const struct weir_prefix *prefix)
{
	return weir_prefix_is_address(prefix) ? WEIR_LIST_ADDRESSES : WEIR_LIST_PREFIXES;
}

static int create_empty(struct weir_list_maps *maps, size_t n)
{
	const uint32_t sizes[WEIR_LIST_MAPS] = { n + SPARE_ADDRESSES, WEIR_LIST_ENTRIES_MAX };
	size_t size;
	const void *bytes = weir_list_bpf__elf_bytes(&size);
	struct bpf_object *object = bpf_object__open_mem(bytes, size, NULL);
	int status = object ? 0 : -errno;

	*maps = (struct weir_list_maps){ true, { -1, -1 } };
	for (unsigned map = 0; !status && map < WEIR_LIST_MAPS; map++)
		status = bpf_map__set_max_entries(
			bpf_object__find_map_by_name(object, map_names[map]), sizes[map]);
	if (!status)
		status = bpf_object__load(object);
	for (unsigned map = 0; !status && map < WEIR_LIST_MAPS; map++) {
		maps->fds[map] = fcntl(bpf_object__find_map_fd_by_name(object, map_names[map]),
				       F_DUPFD_CLOEXEC, 0);
		status = maps->fds[map] < 0 ? -errno : 0;
	}
	bpf_object__close(object);
	return status;
}

struct batch {
	uint32_t n;
	struct weir_list_key keys[BATCH_ENTRIES];
	struct weir_list_value values[BATCH_ENTRIES];
};

static int write_batch(int fd, struct batch *batch)
{
	const int status =
		batch->n ? bpf_map_update_batch(fd, batch->keys, batch->values, &batch->n, NULL)
			 : 0;

	batch->n = 0;
	return status;
}

int weir_list_maps_create(struct weir_list_maps *maps, size_t n,
			  bool (*next)(void *ctx, struct weir_list_entry *entry), void *ctx)
{
	struct batch *batches = calloc(WEIR_LIST_MAPS, sizeof(*batches));
	int status = create_empty(maps, n) ?: batches ? 0 : -ENOMEM;

	for (struct weir_list_entry entry; !status && next(ctx, &entry);) {
		struct batch *batch = &batches[map_for(&entry.prefix)];

		batch->keys[batch->n] = key_of(&entry.prefix);
		batch->values[batch->n++] = value_of(&entry);
		if (batch->n == BATCH_ENTRIES)
			status = write_batch(maps->fds[map_for(&entry.prefix)], batch);
	}
	for (unsigned map = 0; !status && map < WEIR_LIST_MAPS; map++)
		status = write_batch(maps->fds[map], &batches[map]);
	if (status)
		weir_list_maps_close(maps);
	free(batches);
	return status;
}

static struct bpf_map_info info_of(int fd)
{
	struct bpf_map_info info = { 0 };

	bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) });
	return info;
}

uint32_t weir_map_id_of(int fd)
{
	return info_of(fd).id;
}

int weir_list_maps_open(struct weir_list_maps *maps, const char *dir, const char *name)
{
	static const uint32_t types[WEIR_LIST_MAPS] = { BPF_MAP_TYPE_HASH, BPF_MAP_TYPE_LPM_TRIE };

	*maps = (struct weir_list_maps){ true, { -1, -1 } };
	for (unsigned map = 0; map < WEIR_LIST_MAPS; map++) {
		const int fd = maps->fds[map] = bpf_obj_get(pin_path(dir, name, map).text);
		const struct bpf_map_info info = info_of(fd);

		if (info.type != types[map] || info.key_size != sizeof(struct weir_list_key) ||
		    info.value_size != sizeof(struct weir_list_value)) {
			weir_list_maps_close(maps);
			return fd < 0 ? fd : -EPROTO;
		}
	}
	return 0;
}

void weir_list_maps_close(struct weir_list_maps *maps)
{
	for (unsigned map = 0; maps->open && map < WEIR_LIST_MAPS; map++)
		if (maps->fds[map] >= 0)
			close(maps->fds[map]);
	maps->open = false;
}

static bool is_pinned(int fd, const char *path)
{
	const int pinned = bpf_obj_get(path);
	const bool same = pinned >= 0 && weir_map_id_of(pinned) == weir_map_id_of(fd);

	if (pinned >= 0)
		close(pinned);
	return same;
}

int weir_list_maps_pin(const struct weir_list_maps *maps, const char *dir, const char *name)
{
	struct path draft;

	snprintf(draft.text, sizeof(draft.text), "%s/draft", dir);
	for (unsigned map = 0; map < WEIR_LIST_MAPS; map++) {
		const struct path path = pin_path(dir, name, map);

		if (is_pinned(maps->fds[map], path.text))
			continue;
		unlink(draft.text);
		if (bpf_obj_pin(maps->fds[map], draft.text) || rename(draft.text, path.text))
			return -errno;
	}
	return 0;
}

void weir_list_maps_unpin(const char *dir, const char *name)
{
	for (unsigned map = 0; map < WEIR_LIST_MAPS; map++)
		unlink(pin_path(dir, name, map).text);
}

int weir_list_maps_put(const struct weir_list_maps *maps, const struct weir_list_entry *entry)
{
	const struct weir_list_key key = key_of(&entry->prefix);
	const struct weir_list_value value = value_of(entry);
	const int status =
		bpf_map_update_elem(maps->fds[map_for(&entry->prefix)], &key, &value, BPF_ANY);

	return status == -E2BIG
		       ? bpf_map_update_elem(maps->fds[WEIR_LIST_PREFIXES], &key, &value, BPF_ANY)
		       : status;
}

void weir_list_maps_remove(const struct weir_list_maps *maps, const struct weir_prefix *prefix)
{
	const struct weir_list_key key = key_of(prefix);

	for (unsigned map = map_for(prefix); map < WEIR_LIST_MAPS; map++)
		bpf_map_delete_elem(maps->fds[map], &key);
}

/* Anyone may have written to the maps, so what makes no sense is passed over. */
static int take_batch(const struct batch *batch,
		      int (*take)(void *ctx, const struct weir_list_entry *entry), void *ctx)
{
	int status = 0;

	for (uint32_t i = 0; !status && i < batch->n; i++) {
		const struct weir_list_key *key = &batch->keys[i];
		const uint32_t length = key->bits - WEIR_LIST_VERSION_BITS;
		const bool ipv6 = key->version == 6;

		if ((ipv6 || key->version == 4) && length <= weir_address_bits(ipv6))
			status = take(ctx, &(struct weir_list_entry){
						   weir_prefix_of_bytes(key->address, ipv6, length),
						   batch->values[i].deadline_ns,
						   batch->values[i].origin });
	}
	return status;
}

int weir_list_maps_read(const struct weir_list_maps *maps,
			int (*take)(void *ctx, const struct weir_list_entry *entry), void *ctx)
{
	struct batch *batch = malloc(sizeof(*batch));
	int status = batch ? 0 : -ENOMEM;

	for (unsigned map = 0; !status && map < WEIR_LIST_MAPS; map++) {
		struct weir_list_key place; /* the kernel's to fill in */
		int read = 0;

		for (void *from = NULL; !read && !status; from = &place) {
			batch->n = BATCH_ENTRIES;
			read = bpf_map_lookup_batch(maps->fds[map], from, &place, batch->keys,
						    batch->values, &batch->n, NULL);
			status = read && read != -ENOENT ? read : take_batch(batch, take, ctx);
		}
	}
	free(batch);
	return status;
}

void weir_list_maps_find(const char *dir, void (*found)(void *ctx, const char *name), void *ctx)
{
	const size_t start = strlen(PIN_START), ending = strlen(pin_endings[0]);
	DIR *pins = opendir(dir);
	struct weir_err not_ours;

	for (const struct dirent *pin; pins && (pin = readdir(pins));) {
		const size_t length = strlen(pin->d_name);
		char escaped[NAME_MAX + 1], name[WEIR_NAME_SIZE];

		if (length <= start + ending || strncmp(pin->d_name, PIN_START, start) != 0 ||
		    strcmp(pin->d_name + length - ending, pin_endings[0]) != 0)
			continue;
		snprintf(escaped, sizeof(escaped), "%.*s", (int)(length - start - ending),
			 pin->d_name + start);
		if (!*weir_name_unescape(escaped, name) && !weir_name_check(name, &not_ours))
			found(ctx, name);
	}
	if (pins)
		closedir(pins);
}
