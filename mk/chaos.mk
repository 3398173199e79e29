# make chaos           sales under load and faults; see docs/chaos.md
#                      SEED=N FAULTS=N KINDS=A,B OVERLAP=0..1
#                      TOPOLOGY=sentinel|cluster BROKERS=3 RABBITMQ4=1 CONNECTIONS=N SANITIZE=1
# make chaos-soak      1,000 faults, as 20 runs; chaos-soak-SEED repeats one of them
# make chaos-report    adds up the runs that are saved in $(BUILD)/chaos/
# make chaos-injected  shows that the checker catches bugs injected into a copy of the tree; BUGS=A,B

chaos_option = $(if $($(1)),--$(2)='$($(1))')

.PHONY: chaos chaos-soak chaos-report chaos-injected chaos-deps
chaos-deps:
	@scripts/deps build run test

chaos: chaos-deps
	@$(MAKE) -s -j$(JOBS) all
	@$(TEST_PYTHON) -m chaos --results $(BUILD)/chaos $(call chaos_option,SEED,seed) \
		$(call chaos_option,FAULTS,faults) $(call chaos_option,KINDS,kinds) \
		$(call chaos_option,OVERLAP,overlap) $(call chaos_option,CONNECTIONS,connections) \
		$(call chaos_option,TOPOLOGY,topology) $(call chaos_option,BROKERS,brokers)

SOAK_RUNS := $(addprefix chaos-soak-,$(shell seq 101 120))
.PHONY: $(SOAK_RUNS)
$(addprefix chaos-soak-,102 106 110 114 118): SOAK_OPTIONS := RABBITMQ4=1 BROKERS=3
$(addprefix chaos-soak-,103 113): SOAK_OPTIONS := TOPOLOGY=sentinel
$(addprefix chaos-soak-,107 117): SOAK_OPTIONS := TOPOLOGY=cluster
$(addprefix chaos-soak-,105 115): SOAK_OPTIONS := CONNECTIONS=1000
$(addprefix chaos-soak-,109 119): SOAK_OPTIONS := RABBITMQ4=1

$(SOAK_RUNS): chaos-soak-%:
	@$(MAKE) chaos SEED=$* FAULTS=50 OVERLAP=1 $(SOAK_OPTIONS)

# A failed run does not stop the others. With -j, the runs must find everything built.
chaos-soak: all rabbitmq4
	@$(MAKE) --keep-going $(SOAK_RUNS); status=$$?; $(MAKE) chaos-report && exit $$status

chaos-report:
	@$(TEST_PYTHON) -m chaos.report $(wildcard $(BUILD)/chaos/*.json)

chaos-injected: chaos-deps lint-patterns
	@$(MAKE) -s -j$(JOBS) module
	@$(TEST_PYTHON) -m chaos.injected $(call chaos_option,BUGS,bugs)
