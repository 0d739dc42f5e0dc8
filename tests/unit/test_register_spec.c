/* The spelling of registers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "record/registers/spec.h"

static struct register_spec parse(const char *text)
{
	struct register_spec spec;
	struct error err;

	if (register_spec_parse(bytes_of(text), &spec, &err) < 0)
		fail_msg("%s: %s", text, err.text);
	return spec;
}

static void names_are_pcm_raws(void **state)
{
	static const char *const cases[][2] = {
		{ "package_msr/config=0x34,config1=0", "package_msr/MSR 0x34/static" },
		{ "Thread_MSR/CONFIG=16, config1=1/", "thread_msr/MSR 0x10/freerun" },
		{ "thread_msr/config=16,name=\"a,b\",config1=1", "a,b" },
		{ "pcicfg/config=0xe20,config1=0x180,config2=0x0,width=32",
		  "pcicfg/deviceID 0xe20/offset 0x180/width 0x20/static" },
		{ "pcicfg/address=3:0.1,config5=16",
		  "pcicfg/address 0000:03:00.1/offset 0x0/width 0x10/static" },
		{ "pmt/config=0x87b6fef1,config1=770,config2=2,config3=32,config4=63",
		  "pmt/UID 0x87b6fef1/offset 0x302/lsb 0x20/msb 0x3f/freerun" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(parse(cases[i][0]).name, cases[i][1]);
}

static void msr_event_is_named_by_its_text(void **state)
{
	const char *text = "MSR_EVENT:msr=0x611:type=FREERUN:scope=PACKAGE:width=32";
	struct register_spec spec = parse(text);

	assert_string_equal(spec.name, text);
	assert_int_equal(spec.kind, REGISTER_PACKAGE_MSR);
	assert_int_equal(spec.offset, 0x611);
	assert_int_equal(spec.width_bits, 32);
	assert_true(spec.freerun);
}

static void membar_pieces_are_cut_out_and_shifted(void **state)
{
	struct register_spec spec = parse("mmio/config=0x3451,config1=0x22808,config2=1,"
					  "config3=0x171D0000D0,config4=0x0c0b0000d8,width=64");
	struct membar_piece high = register_membar_piece(&spec, 0);
	struct membar_piece low = register_membar_piece(&spec, 1);

	assert_int_equal(spec.vendor, 0x8086);
	assert_int_equal(high.offset, 0xd0);
	assert_int_equal(low.offset, 0xd8);
	assert_int_equal(membar_piece_value(high, UINT32_MAX), UINT64_C(0x1fffffff) << 23);
	assert_int_equal(membar_piece_value(low, UINT32_MAX), 0x7ff << 12);
}

static void mistakes_are_explained(void **state)
{
	static const char *const cases[][2] = {
		{ "thread_msr/", "address" },
		{ "thread_msr/config=0x100000000", "32 bits" },
		{ "thread_msr/config=1,config1=2", "freerun" },
		{ "thread_msr/config=1,width=0", "1 to 64" },
		{ "thread_msr/config=1,config=2", "twice" },
		{ "thread_msr/config=ten", "number" },
		{ "thread_msr/config=1,bar=0", "no term 'bar'" },
		{ "thread_msr/config=1,name==A1", "formula" },
		{ "thread_msr/config=1,name=", "characters" },
		{ "pcicfg/config=1", "width=16" },
		{ "pcicfg/config=1,config1=4094,width=32", "beyond" },
		{ "pcicfg/config=1,address=03:00.0,width=32", "either" },
		{ "pcicfg/address=../03:00.0,width=32", "lspci" },
		{ "mmio/config=1,width=32", "bar=N" },
		{ "mmio/config=1,width=32,bar=6", "0 to 5" },
		{ "mmio/config=1,width=64,bar=0,config1=4", "multiple of 8" },
		{ "mmio/config=1,width=32,config3=0x20010010", "config3" },
		{ "pmt/config=1,config3=8,config4=7", "LSB <= MSB" },
		{ "pmt/ilookupf=temperature", "XML" },
		{ "tpmi/config=2", "not supported" },
		{ "MSR_EVENT:msr=0x10:type=static", "scope" },
		{ "MSR_EVENT:msr=0x10:scope=core", "scope=core" },
		{ "", "kind of register" },
	};
	struct register_spec spec;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(register_spec_parse(bytes_of(cases[i][0]), &spec, &err), -1);
		if (!strstr(err.text, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], err.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_pcm_raws),
		cmocka_unit_test(msr_event_is_named_by_its_text),
		cmocka_unit_test(membar_pieces_are_cut_out_and_shifted),
		cmocka_unit_test(mistakes_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
