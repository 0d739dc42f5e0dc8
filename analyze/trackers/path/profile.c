#include "analyze/trackers/path/profile.h"

/* Names are hashed by their text, so that the order of rows does not depend on addresses. */
uint64_t step_key(const struct step *step)
{
	uint64_t key = hash_bytes(bytes_of(step->culprit), (uint64_t)step->hold * 4 +
								   (step->is_move ? 2 : 0) +
								   (step->culprit_thread ? 1 : 0));

	for (const char *c = step->culprit_thread; c && *c; c++)
		if (*c < '0' || *c > '9')
			key = key * 257 + (unsigned char)*c;
	return key;
}

void profile_deinit(struct profile *p)
{
	map_deinit_free(&p->shares);
}

static struct share *obtain_share(struct profile *p, const struct step *step, struct error *err)
{
	uint64_t key = step_key(step);
	struct share *share = map_obtain(&p->shares, key, sizeof(*share), err);

	if (share && (!share->longest || step->duration_ns > share->longest->duration_ns)) {
		share->key = key;
		share->longest = step;
	}
	return share;
}

int profile_init(struct profile *p, const struct path *path, const struct usual_path *usual,
		 struct error *err)
{
	struct share *share;

	p->path = path;
	for (size_t i = 0; i < path->steps.count; i++) {
		const struct step *step = &path->steps.items[i];

		if (!(share = obtain_share(p, step, err)))
			return -1;
		share->ns += step->duration_ns;
		p->ns[step->hold] += step->duration_ns;
	}
	for (size_t i = 0; i < path->lead_in.count; i++) {
		const struct step *step = &path->lead_in.items[i];

		if (!(share = obtain_share(p, step, err)))
			return -1;
		share->lead_in_ns = add_known(share->lead_in_ns, step->duration_ns);
		p->lead_in_ns[step->hold] = add_known(p->lead_in_ns[step->hold], step->duration_ns);
	}
	map_for_each(&p->shares, share) {
		const struct norm *norm = usual ? map_get(&usual->shares, share->key) : NULL;

		share->growth_ns = share->ns - (norm ? norm->median : 0);
	}
	return 0;
}

const struct share *profile_top_share(const struct profile *p, enum hold hold, bool with_lead_in)
{
	const struct share *share, *top = NULL;
	double top_ns = 0;

	map_for_each(&p->shares, share) {
		double ns =
			(double)share->growth_ns + (with_lead_in ? (double)share->lead_in_ns : 0);

		if (share->longest->hold == hold && (!top || ns > top_ns)) {
			top = share;
			top_ns = ns;
		}
	}
	return top;
}

int profile_top_step(const struct profile *p, const struct share *share, const struct step **ret,
		     struct error *err)
{
	AUTO(map_deinit_free) struct map threads = { 0 };
	int64_t most_ns = 0;

	*ret = share->longest;
	for (size_t i = 0; i < p->path->steps.count; i++) {
		const struct step *step = &p->path->steps.items[i];

		if (step->hold != share->longest->hold || step_key(step) != share->key)
			continue;

		int64_t *ns = map_obtain(&threads, (uint64_t)step->blamed_tid, sizeof(*ns), err);
		if (!ns)
			return -1;
		*ns += step->duration_ns;
		if (*ns > most_ns) {
			most_ns = *ns;
			*ret = step;
		}
	}
	return 0;
}

void norm_deinit(struct norm *n)
{
	free(n->values.items);
}

int norm_add(struct norm *n, int64_t value, struct error *err)
{
	if (value <= 0)
		return 0;

	int64_t *slot = ARRAY_PUSH(&n->values, err);
	if (slot)
		*slot = value;
	return slot ? 0 : -1;
}

static int compare_values(const void *a, const void *b)
{
	int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;

	return (x > y) - (x < y);
}

static int64_t percentile(const struct norm *n, int64_t count, int64_t percent)
{
	int64_t zeros = count - (int64_t)n->values.count, rank = (count * percent + 99) / 100;

	return rank > zeros ? n->values.items[rank - zeros - 1] : 0;
}

void norm_summarize(struct norm *n, int64_t count)
{
	if (!n->values.count)
		return;
	qsort(n->values.items, n->values.count, sizeof(*n->values.items), compare_values);
	n->median = percentile(n, count, 50);
	n->high = percentile(n, count, 95);
}

void usual_path_deinit(struct usual_path *u)
{
	struct norm *norm;

	for (size_t i = 0; i < HOLD_COUNT; i++)
		norm_deinit(&u->holds[i]);
	map_for_each(&u->shares, norm)
		norm_deinit(norm);
	map_deinit_free(&u->shares);
	map_deinit_free(&u->functions);
}

int usual_path_add(struct usual_path *u, const struct profile *p, struct error *err)
{
	const struct share *share;

	u->frames++;
	for (size_t i = 0; i < HOLD_COUNT; i++)
		if (norm_add(&u->holds[i], p->ns[i], err) < 0)
			return -1;
	map_for_each(&p->shares, share) {
		struct norm *norm = map_obtain(&u->shares, share->key, sizeof(*norm), err);

		if (!norm || norm_add(norm, share->ns, err) < 0)
			return -1;
	}
	return 0;
}

void usual_path_summarize(struct usual_path *u)
{
	struct norm *norm;

	for (size_t i = 0; i < HOLD_COUNT; i++)
		norm_summarize(&u->holds[i], u->frames);
	map_for_each(&u->shares, norm)
		norm_summarize(norm, u->frames);
}
