# make            build the `seckill` program and the nginx module
# make run        a demo sale on private servers; Ctrl-C stops them
# make check      build, unit tests and the quick black-box tests
# make test       linters, unit tests and black-box tests
# make lint | format | unit | blackbox | worker | module | clean
#
# BUILD=DIR       the output directory
# NGINX_SRC=DIR   an nginx source tree, instead of Debian's nginx-dev
# SANITIZE=1      build, run or test under ASan and UBSan

BUILD ?= $(or $(SECKILL_BUILD),$(if $(SANITIZE),build/sanitize,build))
NGINX_SRC ?= /usr/share/nginx/src
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
CFLAGS ?= -O2 -g
VERSION := $(file < VERSION)

export SECKILL_BUILD := $(abspath $(BUILD))
MAKEFLAGS += --no-print-directory --no-builtin-rules
SHELL := /bin/bash
.DELETE_ON_ERROR:
.SECONDARY:

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_FLAGS := $(if $(SANITIZE),$(SANITIZERS))
GCC_VERSION_MIN := 16
STANDARD := -std=c23
WARNINGS := -Wall -Wextra -Werror
SK_CPPFLAGS = $(STANDARD) -D_GNU_SOURCE -DSK_VERSION='"$(VERSION)"' -I. -I$(BUILD) \
	-isystem $(shell pkg-config --silence-errors --variable=includedir libpq) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags-only-I glib-2.0)) $(CPPFLAGS)
SK_CFLAGS = $(SK_CPPFLAGS) $(WARNINGS) -pthread $(CFLAGS)
CORE_LIBS := -lyajl -lutf8proc -lcrypto -lm
WORKER_LIBS := -lcsv -lglib-2.0 -lmicrohttpd -lcurl -lpq -lhiredis -lrabbitmq -lssl $(CORE_LIBS)

find_files = $(sort $(shell find $(1) -name '$(2)'))
CORE_SOURCES := $(call find_files,core,*.c)
CLIENT_SOURCES := $(call find_files,clients,*.c)
WORKER_SOURCES := $(CORE_SOURCES) $(CLIENT_SOURCES) $(call find_files,worker,*.c)
MODULE_SOURCES := ngx_http_seckill_module.c $(call find_files,module,*.c)
MODULE_INPUTS := $(MODULE_SOURCES) $(CORE_SOURCES) $(CLIENT_SOURCES) \
	$(call find_files,core clients module,*.h)
UNIT_SOURCES := $(wildcard lua-free-tests/unit/test_*.c)
UNIT_HELPERS := $(filter-out $(UNIT_SOURCES),$(wildcard lua-free-tests/unit/*.c))
SQL_FILES := $(call find_files,sql,*.sql)

WORKER := $(BUILD)/seckill
MODULE := $(BUILD)/ngx_http_seckill_module.so
WORKER_OBJECTS := $(WORKER_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/obj/generated/sql.o
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/unit-obj/%.o,$(CORE_SOURCES) $(UNIT_HELPERS) \
	clients/redis/pipeline.c clients/redis/reply.c)
UNIT_PROGRAMS := $(UNIT_SOURCES:lua-free-tests/unit/%.c=$(BUILD)/unit/%)

.PHONY: all worker module run check test unit blackbox blackbox-quick clean compiler FORCE
all: worker module
worker: $(WORKER)
module: $(MODULE)

compiler:
	@version=$$($(CC) -dumpversion) && (($${version%%.*} >= $(GCC_VERSION_MIN))) || \
		{ echo "seckill needs GCC $(GCC_VERSION_MIN) or later, and $(CC) is $${version:-missing};" \
			"set CC to another compiler" >&2; exit 1; }

# $(BUILD)/stamps/NAME changes only when the variable NAME does, so that a new flag or a
# deleted file causes a rebuild.
$(BUILD)/stamps/%: FORCE | compiler
	@mkdir -p $(@D)
	@value='$(subst ','\'',$($*))'; cmp -s $@ <<<"$$value" || cat >$@ <<<"$$value"

# --- The seckill program

COMPILE = $(CC) $(SK_CFLAGS) $(SANITIZE_FLAGS) -MMD -MP

$(BUILD)/generated/sql.h $(BUILD)/generated/sql.c &: \
		scripts/embed-sql $(SQL_FILES) $(BUILD)/stamps/SQL_FILES
	@scripts/embed-sql sql $(BUILD)/generated

$(BUILD)/obj/%.o: %.c $(BUILD)/stamps/COMPILE | $(BUILD)/generated/sql.h
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(COMPILE) -c $< -o $@

$(BUILD)/obj/generated/sql.o: $(BUILD)/generated/sql.c $(BUILD)/stamps/COMPILE
	@mkdir -p $(@D)
	@$(COMPILE) -c $< -o $@

$(WORKER): $(WORKER_OBJECTS) $(BUILD)/stamps/WORKER_OBJECTS
	@echo "link $@"
	@$(CC) -pthread $(SANITIZE_FLAGS) $(LDFLAGS) $(WORKER_OBJECTS) $(WORKER_LIBS) -o $@

# --- The nginx module, through nginx's own configure and ./config

NGINX_BUILD := $(abspath $(BUILD))/nginx
NGINX_FLAGS ?= --with-compat --with-threads --with-http_ssl_module --with-http_v2_module
NGINX_CC_OPT = $(STANDARD) -fno-semantic-interposition -fno-plt \
	$(CPPFLAGS) $(CFLAGS) $(SANITIZE_FLAGS) -DSK_VERSION=\"$(VERSION)\"
NGINX_LD_OPT = $(LDFLAGS) $(SANITIZE_FLAGS)
NGINX_SETTINGS = $(NGINX_SRC) $(NGINX_FLAGS) $(CC) $(NGINX_CC_OPT) $(NGINX_LD_OPT) $(MODULE_INPUTS)

# Debian's conf_flags contains the flags that its binary was built with. An exported CFLAGS would
# replace configure's warning flags. Its feature tests leak memory, so leak detection is off.
$(NGINX_BUILD)/Makefile: config $(BUILD)/stamps/NGINX_SETTINGS
	@echo "configure $(NGINX_SRC)"
	@mkdir -p $(@D)
	@cd $(NGINX_SRC) && NGX_CONF_FLAGS=($(NGINX_FLAGS)) && \
	{ [ ! -f conf_flags ] || . ./conf_flags; } && \
	env -u CFLAGS ASAN_OPTIONS=detect_leaks=0 \
		sh "$$([ -f configure ] && echo configure || echo auto/configure)" \
		"$${NGX_CONF_FLAGS[@]}" --with-cc='$(CC)' --builddir=$(@D) \
		--with-cc-opt='$(NGINX_CC_OPT)' --with-ld-opt='$(NGINX_LD_OPT)' \
		--add-dynamic-module=$(CURDIR) >$(@D)/configure.log 2>&1 || \
	{ tail -n 20 $(@D)/configure.log; exit 1; }

# Replaced by rename: overwriting a library would crash every nginx that has it loaded.
$(MODULE): $(NGINX_BUILD)/Makefile FORCE
	@$(MAKE) -s -C $(NGINX_SRC) -f $< modules
	@cmp -s $(NGINX_BUILD)/$(@F) $@ || \
		{ echo "link $@" && cp $(NGINX_BUILD)/$(@F) $@.new && mv $@.new $@; }

# Command-line variables, such as CFLAGS, must not override those in nginx's makefile.
$(MODULE): MAKEOVERRIDES :=

# --- Tests

$(BUILD)/unit-obj/%.o: %.c $(BUILD)/stamps/COMPILE
	@mkdir -p $(@D)
	@$(CC) $(SK_CFLAGS) -O1 $(SANITIZERS) -MMD -MP -c $< -o $@

$(BUILD)/unit/%: $(BUILD)/unit-obj/lua-free-tests/unit/%.o $(UNIT_OBJECTS)
	@mkdir -p $(@D)
	@$(CC) -pthread $(SANITIZERS) $^ -lcmocka -lhiredis $(CORE_LIBS) -o $@

unit: $(UNIT_PROGRAMS)
	@status=0; for program in $^; do $$program || status=1; done; exit $$status

blackbox: all
	$(PYTHON) -m pytest $(PYTEST_FLAGS)

# The tests mostly wait, so `make test` runs them as two concurrent shards with a stack each.
FIRST_SHARD := $(addprefix lua-free-tests/,invariants nginx payments worker)
SHARD_ARGUMENTS_0 := $(FIRST_SHARD)
SHARD_ARGUMENTS_1 := $(FIRST_SHARD:%=--ignore=%)

.PHONY: blackbox-shards blackbox-shard-0 blackbox-shard-1
blackbox-shards: all probe signers oidc
	@$(MAKE) -j2 --keep-going --output-sync=target blackbox-shard-0 blackbox-shard-1

blackbox-shard-0 blackbox-shard-1: blackbox-shard-%:
	SECKILL_TEST_SHARD=$* $(PYTHON) -m pytest $(SHARD_ARGUMENTS_$*) $(PYTEST_FLAGS)

blackbox-quick: all
	$(PYTHON) -m pytest -m quick $(PYTEST_FLAGS)

check:
	@scripts/deps build run test
	@$(PYTHON) scripts/run-checks $(JOBS) all unit blackbox-quick --

# Files in mk/ may add their own targets to CHECKS.
CHECKS = unit $(if $(wildcard mk/fuzz.mk),fuzz-smoke)

test:
	@scripts/deps build run test
	@$(PYTHON) scripts/run-checks $(JOBS) all $(CHECKS) blackbox-shards -- $(LINTERS)

run:
	@scripts/deps build run
	@$(MAKE) -j$(JOBS) all
	@exec scripts/run-demo $(if $(PORT),--port $(PORT))

clean:
	rm -rf $(BUILD)

-include $(WORKER_OBJECTS:.o=.d) $(UNIT_OBJECTS:.o=.d) $(UNIT_SOURCES:%.c=$(BUILD)/unit-obj/%.d)
-include mk/*.mk
