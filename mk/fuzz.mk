# make fuzz           every parser under libFuzzer, for FUZZ_SECONDS each; fuzz-NAME runs one
# make fuzz-smoke     the same for two seconds each, as part of `make test`
# A failing input is saved in $(BUILD)/fuzz/; to reproduce the failure, pass it to its fuzzer.

FUZZ_CC ?= clang-22
FUZZ_SECONDS ?= 600
FUZZ_NAMES := $(patsubst lua-free-tests/fuzz/fuzz_%.c,%,$(wildcard lua-free-tests/fuzz/fuzz_*.c))
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/fuzz-obj/%.o,$(CORE_SOURCES) \
	lua-free-tests/unit/samples.c lua-free-tests/unit/signed_request.c lua-free-tests/fuzz/fuzz.c)

.PHONY: fuzz fuzz-smoke $(FUZZ_NAMES:%=fuzz-%)
fuzz fuzz-smoke: $(FUZZ_NAMES:%=fuzz-%)
fuzz-smoke: FUZZ_SECONDS = 2
fuzz-smoke: FUZZ_FLAGS = -seed=1

$(BUILD)/fuzz-obj/%.o: %.c
	@mkdir -p $(@D)
	@$(FUZZ_CC) $(SK_CPPFLAGS) -UNDEBUG $(WARNINGS) -O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link \
		-MMD -MP -c $< -o $@

$(BUILD)/fuzz/%: $(BUILD)/fuzz-obj/lua-free-tests/fuzz/fuzz_%.o $(FUZZ_OBJECTS)
	@mkdir -p $@.corpus
	@$(FUZZ_CC) $(SANITIZERS) -fsanitize=fuzzer $^ $(CORE_LIBS) -o $@

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%
	@$< -max_total_time=$(FUZZ_SECONDS) -max_len=16384 -artifact_prefix=$<- $(FUZZ_FLAGS) \
		$<.corpus >$<.log 2>&1 || { tail -n 60 $<.log; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $<.log)"

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZ_NAMES:%=$(BUILD)/fuzz-obj/lua-free-tests/fuzz/fuzz_%.d)
