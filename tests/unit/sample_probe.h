/*
 * A probe with values of every kind that needs no kernel, for the tests and the fuzzer of filters.
 */
#pragma once

#include "probe/registers.h"
#include "probe/resolver.h"

#include <bpf/btf.h>

struct sample_probe {
	struct btf *btf;
	struct resolver *resolver;
	probe_vector probes;
	struct probe *probe;
};

/* struct node { struct node *next; char name[16]; int bits : 3; double weight; } */
static inline u32 add_node_type(struct btf *btf)
{
	int number = btf__add_int(btf, "int", 4, BTF_INT_SIGNED),
	    real = btf__add_float(btf, "double", 8);
	int name = btf__add_array(btf, number, btf__add_int(btf, "char", 1, BTF_INT_SIGNED), 16);
	int pointer = btf__add_ptr(btf, name + 2);

	btf__add_struct(btf, "node", 40);
	btf__add_field(btf, "next", pointer, 0, 0);
	btf__add_field(btf, "name", name, 64, 0);
	btf__add_field(btf, "bits", number, 197, 3);
	btf__add_field(btf, "weight", real, 256, 0);
	return pointer;
}

static inline struct sample_probe sample_probe_make(void)
{
	struct sample_probe sample = {btf__new_empty(), resolver_new(NULL, NULL)};
	struct pool *pool = &sample.resolver->pool;
	struct probe *probe = probe_add_function(sample.resolver, &sample.probes, "f", "f", false);

	probe_add_site(probe, &(struct site){HOOK_KPROBE, .target = "f"});
	probe_set_value(probe, "count", type_integer(8, false),
			convention_argument(&c_convention, 0));
	probe_set_value(probe, "fd", type_integer(4, true), convention_argument(&c_convention, 1));
	probe_set_value(probe, "path", type_pointer(pool, &type_char),
			convention_argument(&c_convention, 2));
	probe_set_value(probe, "node", type_from_btf(pool, sample.btf, add_node_type(sample.btf)),
			convention_argument(&c_convention, 9));
	probe_set_value(probe, "data", &type_address, convention_argument(&c_convention, 3));
	probe_set_value(probe, "gone", type_integer(4, true), (struct value_location){});
	sample.probe = probe;
	return sample;
}

static inline void sample_probe_deinit(struct sample_probe *sample)
{
	probes_deinit(&sample->probes);
	resolver_free(sample->resolver);
	btf__free(sample->btf);
}
