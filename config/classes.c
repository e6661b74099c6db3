/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/classes.h"

#include "config/field.h"
#include "config/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NO_VALUE "none"

/* Looking for a misspelt name among more than these would take too long. */
#define GUESSES_MAX 2000

static uint32_t *hash_chain(const struct weir_classes *classes, const char *name)
{
	uint32_t hash = 0;

	while (*name)
		hash = (hash + (uint8_t)*name++) * 0x9e3779b1U;
	return (uint32_t *)&classes->by_hash[hash >> 16];
}

uint32_t weir_classes_find(const struct weir_classes *classes, const char *name)
{
	uint32_t id = *hash_chain(classes, name);

	while (id && strcmp(classes->rows[id].name, name) != 0)
		id = classes->rows[id].next_by_hash;
	return id;
}

int weir_classes_need(const struct weir_classes *classes, const char *name, struct weir_err *err)
{
	const uint32_t found = weir_classes_find(classes, name);
	struct weir_guess guess = { .word = name };

	if (found)
		return (int)found;
	if (classes->n_classes > GUESSES_MAX)
		return weir_fail(err, -EINVAL, "unknown class '%.80s'", name);
	WEIR_FOREACH_CLASS(id, classes, WEIR_CLASS_ROOT)
		weir_guess_offer(&guess, classes->rows[id].name);
	weir_guess_fail(&guess, "class", err);
	return -EINVAL;
}

uint32_t weir_classes_next(const struct weir_classes *classes, uint32_t top, uint32_t id)
{
	const struct weir_class *rows = classes->rows;

	if (rows[id].first_child)
		return rows[id].first_child;
	while (id != top && !rows[id].next)
		id = rows[id].parent;
	return id == top ? WEIR_CLASS_NONE : rows[id].next;
}

static void attach(struct weir_classes *classes, uint32_t id, uint32_t parent)
{
	struct weir_class *rows = classes->rows;
	const uint32_t last = rows[parent].last_child;

	rows[id].parent = parent;
	rows[id].previous = last;
	rows[id].next = WEIR_CLASS_NONE;
	*(last ? &rows[last].next : &rows[parent].first_child) = rows[parent].last_child = id;
}

static void detach(struct weir_classes *classes, uint32_t id)
{
	struct weir_class *rows = classes->rows, *parent = &rows[rows[id].parent];
	const uint32_t previous = rows[id].previous, next = rows[id].next;

	*(previous ? &rows[previous].next : &parent->first_child) = next;
	*(next ? &rows[next].previous : &parent->last_child) = previous;
}

static bool make_room(struct weir_classes *classes, uint32_t id)
{
	if (id >= classes->capacity) {
		struct weir_class *rows =
			reallocarray(classes->rows, 2 * (size_t)id, sizeof(*rows));

		if (!rows)
			return false;
		classes->rows = rows;
		classes->capacity = 2 * id;
	}
	while (classes->n_ids <= id)
		classes->rows[classes->n_ids++] = (struct weir_class){ 0 };
	return true;
}

static void name_row(struct weir_classes *classes, uint32_t id, const char *name)
{
	struct weir_class *class = &classes->rows[id];

	*class = (struct weir_class){ .weight = 1, .next_by_hash = *hash_chain(classes, name) };
	snprintf(class->name, sizeof(class->name), "%s", name);
	*hash_chain(classes, name) = id;
}

struct weir_classes *weir_classes_create(const struct weir_allocator *allocator, uint64_t seed,
					 const struct weir_classes *older)
{
	struct weir_classes *classes = calloc(1, sizeof(*classes));

	if (!classes)
		return NULL;
	classes->allocator = allocator;
	classes->older = older;
	classes->lowest_free = WEIR_CLASS_FIRST;
	classes->next_lease = older ? older->next_lease : 0;
	classes->map = weir_alloc(allocator, sizeof(*classes->map));
	if (!classes->map || !(classes->map->nets = weir_prefix_table_create(allocator, seed)) ||
	    !make_room(classes, WEIR_CLASS_OTHER)) {
		weir_classes_destroy(classes);
		return NULL;
	}
	name_row(classes, WEIR_CLASS_OTHER, "other");
	attach(classes, WEIR_CLASS_OTHER, WEIR_CLASS_ROOT);
	return classes;
}

void weir_classes_destroy(struct weir_classes *classes)
{
	if (!classes)
		return;
	for (uint32_t id = 0; id < classes->n_ids; id++)
		free(classes->rows[id].nets);
	if (classes->map)
		weir_prefix_table_destroy(classes->map->nets);
	weir_free(classes->allocator, classes->map);
	free(classes->rows);
	free(classes);
}

/* Checks. */

static int need_own(const struct weir_classes *classes, const char *name, struct weir_err *err)
{
	const int id = weir_classes_need(classes, name, err);

	return id != WEIR_CLASS_OTHER
		       ? id
		       : weir_fail(
				 err, -EINVAL,
				 "'other' takes what no class holds, and has no settings; for that, add a class with net 0.0.0.0/0,::/0");
}

unsigned weir_classes_depth(const struct weir_classes *classes, uint32_t id)
{
	unsigned depth = 0;

	for (; id != WEIR_CLASS_ROOT; id = classes->rows[id].parent)
		depth++;
	return depth;
}

/* The number of the parent that is asked for. `id` is NONE for a new class. */
static int check_parent(const struct weir_classes *classes, uint32_t id, const char *name,
			struct weir_err *err)
{
	const int parent = strcmp(name, NO_VALUE) ? need_own(classes, name, err) : WEIR_CLASS_ROOT;
	unsigned levels = 1;

	if (parent < 0)
		return parent;
	for (uint32_t above = parent; above != WEIR_CLASS_ROOT; above = classes->rows[above].parent)
		if (above == id)
			return weir_fail(err, -EINVAL, "'%s' cannot be put below itself",
					 classes->rows[id].name);
	WEIR_FOREACH_CLASS(below, classes, id)
		levels = WEIR_MAX(levels, 1 + weir_classes_depth(classes, below) -
						  weir_classes_depth(classes, id));
	if (weir_classes_depth(classes, parent) + levels > WEIR_CLASS_DEPTH_MAX)
		return weir_fail(err, -EINVAL,
				 "below '%s' the classes would be too deep: the limit is %d", name,
				 WEIR_CLASS_DEPTH_MAX);
	return parent;
}

/* Leaves them sorted, and each only once. */
static int parse_nets(const char *text, struct weir_prefixes *nets, struct weir_err *err)
{
	char *copy = strdup(text), *rest = copy;
	int status = copy ? 0 : weir_fail(err, -ENOMEM, "out of memory");
	size_t n = 0;

	while (!status && rest && strcmp(text, NO_VALUE) != 0)
		status = weir_prefixes_add(nets, strsep(&rest, ","), err);
	free(copy);
	if (nets->n > 1)
		qsort(nets->items, nets->n, sizeof(*nets->items), weir_prefix_compare);
	for (size_t i = 0; i < nets->n; i++)
		if (!n || weir_prefix_compare(&nets->items[n - 1], &nets->items[i]))
			nets->items[n++] = nets->items[i];
	nets->n = n;
	return status;
}

static int check_nets(const struct weir_classes *classes, uint32_t id,
		      const struct weir_prefixes *nets, struct weir_err *err)
{
	const bool surely_fit = nets->n * WEIR_PREFIX_TEXT_SIZE <= WEIR_CLASS_NETS_TEXT_MAX;
	size_t text_bytes = 0;

	for (size_t i = 0; i < nets->n; i++) {
		const uint64_t owner = weir_prefix_table_get(classes->map->nets, &nets->items[i]);

		if (owner && owner != id)
			return weir_fail(err, -EINVAL, "%s belongs to the class '%s' already",
					 weir_prefix_format(&nets->items[i]).text,
					 classes->rows[owner].name);
		text_bytes += surely_fit ? 0 : strlen(weir_prefix_format(&nets->items[i]).text) + 1;
	}
	return text_bytes <= WEIR_CLASS_NETS_TEXT_MAX
		       ? 0
		       : weir_fail(
				 err, -EINVAL,
				 "too many nets for one class: the limit is %d bytes of prefixes; give some to its children",
				 WEIR_CLASS_NETS_TEXT_MAX);
}

/* Changes. */

static bool has_net(const struct weir_prefix *nets, size_t n, const struct weir_prefix *net)
{
	return n && bsearch(net, nets, n, sizeof(*nets), weir_prefix_compare);
}

/* Takes those of `nets` out of the map that are not among `kept`. */
static void unmap(struct weir_classes *classes, const struct weir_prefix *nets, size_t n,
		  const struct weir_prefix *kept, size_t n_kept)
{
	for (size_t i = 0; i < n; i++)
		if (!has_net(kept, n_kept, &nets[i]))
			weir_prefix_table_set(classes->map->nets, &nets[i], 0);
}

/* Swaps the class's nets with these. The new ones come first, so that no packet falls between. */
static int swap_nets(struct weir_classes *classes, uint32_t id, struct weir_prefixes *nets,
		     struct weir_err *err)
{
	struct weir_class *class = &classes->rows[id];
	const struct weir_prefixes old = { class->nets, class->n_nets };

	for (size_t i = 0; i < nets->n; i++) {
		if (weir_prefix_table_set(classes->map->nets, &nets->items[i], id)) {
			unmap(classes, nets->items, i, old.items, old.n);
			return weir_fail(err, -ENOMEM, "out of memory");
		}
	}
	unmap(classes, old.items, old.n, nets->items, nets->n);
	class->nets = nets->items;
	class->n_nets = nets->n;
	*nets = old;
	return 0;
}

static void move(struct weir_classes *classes, uint32_t id, uint32_t parent)
{
	const struct weir_classes *older = classes->older;
	uint8_t lease;

	if (parent != WEIR_CLASS_ROOT)
		lease = classes->map->leases[parent];
	else if (older && weir_classes_has(older, id) && older->rows[id].parent == WEIR_CLASS_ROOT)
		lease = older->map->leases[id];
	else
		lease = classes->next_lease++;
	if (classes->rows[id].parent)
		detach(classes, id);
	attach(classes, id, parent);
	classes->map->leases[id] = lease;
	WEIR_FOREACH_CLASS(below, classes, id)
		classes->map->leases[below] = lease;
}

static void apply_plan(struct weir_classes *classes, uint32_t id, uint32_t parent,
		       const struct weir_class_edit *edit)
{
	struct weir_class *class = &classes->rows[id];

	if (parent != class->parent)
		move(classes, id, parent);
	if (edit->rate)
		memcpy(class->rate, edit->rate, sizeof(class->rate));
	if (edit->min)
		memcpy(class->min, edit->min, sizeof(class->min));
	class->weight = edit->weight ?: class->weight;
	if (classes->observer)
		classes->observer->define(classes->observer->ctx, id);
}

static int prepare(const struct weir_classes *classes, struct weir_err *err)
{
	return classes->observer
		       ? classes->observer->prepare(classes->observer->ctx, classes->n_ids, err)
		       : 0;
}

static void remove_class(struct weir_classes *classes, uint32_t id)
{
	struct weir_class *class = &classes->rows[id];
	uint32_t *link = hash_chain(classes, class->name);

	unmap(classes, class->nets, class->n_nets, NULL, 0);
	if (classes->observer)
		classes->observer->undefine(classes->observer->ctx, id);
	while (*link != id)
		link = &classes->rows[*link].next_by_hash;
	*link = class->next_by_hash;
	detach(classes, id);
	free(class->nets);
	*class = (struct weir_class){ 0 };
	classes->n_classes--;
	classes->lowest_free = WEIR_MIN(classes->lowest_free, id);
}

static uint32_t choose_id(struct weir_classes *classes, const char *name)
{
	const struct weir_classes *older = classes->older ?: classes;
	const uint32_t same = weir_classes_find(older, name);

	while (!same && (weir_classes_has(classes, classes->lowest_free) ||
			 weir_classes_has(older, classes->lowest_free)))
		classes->lowest_free++;
	return same ?: classes->lowest_free;
}

/* Returns the number of the parent. */
static int check_edit(const struct weir_classes *classes, uint32_t id,
		      const struct weir_class_edit *edit, struct weir_prefixes *nets,
		      struct weir_err *err)
{
	int status = edit->nets ? parse_nets(edit->nets, nets, err) : 0;

	if (status || (status = check_nets(classes, id, nets, err)))
		return status;
	if (edit->parent)
		return check_parent(classes, id, edit->parent, err);
	return id ? (int)classes->rows[id].parent : WEIR_CLASS_ROOT;
}

int weir_classes_add(struct weir_classes *classes, const struct weir_class_edit *edit,
		     struct weir_err *err)
{
	if (!strcmp(edit->name, NO_VALUE) ||
	    weir_classes_find(classes, edit->name) == WEIR_CLASS_OTHER)
		return weir_fail(err, -EINVAL,
				 "'%s' has a meaning of its own, and cannot name a class",
				 edit->name);
	if (weir_classes_find(classes, edit->name))
		return weir_fail(err, -EINVAL,
				 "there is a class '%s' already; `set class` changes it",
				 edit->name);
	if (classes->n_classes == WEIR_CLASSES_MAX)
		return weir_fail(err, -EINVAL, "too many classes: the limit is %d",
				 WEIR_CLASSES_MAX);

	struct weir_prefixes nets = { 0 };
	const uint32_t id = choose_id(classes, edit->name);
	const int parent = check_edit(classes, WEIR_CLASS_NONE, edit, &nets, err);
	int status = WEIR_MIN(parent, 0);

	if (!status && !make_room(classes, id))
		status = weir_fail(err, -ENOMEM, "out of memory");
	if (!status && !(status = prepare(classes, err))) {
		name_row(classes, id, edit->name);
		classes->n_classes++;
		apply_plan(classes, id, parent, edit);
		if ((status = swap_nets(classes, id, &nets, err)))
			remove_class(classes, id);
	}
	free(nets.items);
	return status;
}

int weir_classes_set(struct weir_classes *classes, const struct weir_class_edit *edit,
		     struct weir_err *err)
{
	struct weir_prefixes nets = { 0 };
	const int id = need_own(classes, edit->name, err);
	const int parent = id < 0 ? id : check_edit(classes, id, edit, &nets, err);
	int status = parent < 0 ? parent : prepare(classes, err);

	if (!status && edit->nets)
		status = swap_nets(classes, id, &nets, err);
	if (!status)
		apply_plan(classes, id, parent, edit);
	free(nets.items);
	return status;
}

int weir_classes_delete(struct weir_classes *classes, const char *name, struct weir_err *err)
{
	const int id = need_own(classes, name, err);
	int status;

	if (id < 0)
		return id;
	if (classes->rows[id].first_child)
		return weir_fail(
			err, -EINVAL,
			"'%s' has children, such as '%s'; delete them or give them another parent",
			name, classes->rows[classes->rows[id].first_child].name);
	if (!(status = prepare(classes, err)))
		remove_class(classes, id);
	return status;
}

static void print_rates(const char *keyword, const struct weir_rate *rates, FILE *out)
{
	if (rates[WEIR_DOWN].per_s || rates[WEIR_UP].per_s) {
		fprintf(out, " %s ", keyword);
		weir_rate_pair_print(rates, out);
	}
}

void weir_classes_print(const struct weir_classes *classes, FILE *out)
{
	WEIR_FOREACH_CLASS(id, classes, WEIR_CLASS_ROOT) {
		const struct weir_class *class = &classes->rows[id];

		if (id == WEIR_CLASS_OTHER)
			continue;
		fputs("class add ", out);
		weir_word_print(class->name, false, out);
		if (class->parent != WEIR_CLASS_ROOT) {
			fputs(" parent ", out);
			weir_word_print(classes->rows[class->parent].name, false, out);
		}
		print_rates("rate", class->rate, out);
		print_rates("min", class->min, out);
		if (class->weight != 1)
			fprintf(out, " weight %u", class->weight);
		for (uint32_t i = 0; i < class->n_nets; i++)
			fprintf(out, "%s%s", i ? "," : " net ",
				weir_prefix_format(&class->nets[i]).text);
		fputc('\n', out);
	}
}
