# The linters and the formatter.

CLANG_FORMAT ?= clang-format-22
CLANG_TIDY ?= clang-tidy-22

LINTERS := lint-format lint-includes lint-calls lint-patterns lint-tidy lint-shell lint-flake8 \
	lint-mypy
.PHONY: lint format $(LINTERS)

PROJECT_FILES = $(shell find . \( -name .git -o -name build -o -name node_modules \
	-o -name '__pycache__' -o -name '.*_cache' -o -path './debian/*/*' \) -prune \
	-o -type f -printf '%P\n' | sort)
C_FILES = $(filter %.c %.h,$(PROJECT_FILES))
find_scripts = $(shell awk 'FNR == 1 && /^\#!.*$(1)$$/ { print FILENAME } { nextfile }' \
	$(filter-out %.py %.sh %.png,$(PROJECT_FILES)))
SHELL_FILES = $(filter %.sh,$(PROJECT_FILES)) $(call find_scripts,sh)
PYTHON_FILES = $(filter %.py,$(PROJECT_FILES)) $(call find_scripts,python3)

lint:
	@$(MAKE) -k -j$(JOBS) --output-sync $(LINTERS)

format:
	@$(CLANG_FORMAT) -i $(C_FILES)

lint-format:
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)

lint-includes:
	@$(PYTHON) scripts/check-structure includes $(filter-out lua-free-tests/%,$(C_FILES))

# nginx names each object after its source file and that file's last directory.
MODULE_OBJECTS = $(foreach source,$(abspath $(filter %.c,$(MODULE_INPUTS))), \
	$(NGINX_BUILD)/addon/$(notdir $(patsubst %/,%,$(dir $(source))))/$(notdir $(source:.c=.o)))

lint-calls: all
	@$(PYTHON) scripts/check-structure calls $(WORKER_OBJECTS)
	@$(PYTHON) scripts/check-structure calls $(MODULE_OBJECTS)

lint-shell:
	@shellcheck $(SHELL_FILES)

lint-flake8:
	@$(PYTHON) -m flake8 $(PYTHON_FILES)

lint-mypy:
	@$(PYTHON) -m mypy --cache-dir $(BUILD)/mypy $(filter-out lua-free-tests/%,$(PYTHON_FILES))

# One target per file: `make $(BUILD)/tidy/core/model/sale.c.ok` checks only that file.
TIDY_MODULE := $(MODULE_SOURCES:%=$(BUILD)/tidy/%.ok)
TIDY_OTHERS := $(WORKER_SOURCES:%=$(BUILD)/tidy/%.ok)
NGINX_INCLUDES = $(addprefix -isystem ,$(NGINX_BUILD) $(addprefix $(NGINX_SRC)/src/, \
	core event event/modules event/quic os/unix http http/modules http/v2 http/v3))

lint-tidy: $(TIDY_OTHERS) $(TIDY_MODULE)
$(TIDY_OTHERS): | $(BUILD)/generated/sql.h
$(TIDY_MODULE): | $(NGINX_BUILD)/Makefile

# The compiler lists the headers that a file includes, so that only those cause a recheck.
$(BUILD)/tidy/%.ok: % .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(SK_CPPFLAGS) $(NGINX_INCLUDES) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@$(CLANG_TIDY) --quiet $< -- $(SK_CPPFLAGS) $(NGINX_INCLUDES) -fno-caret-diagnostics
	@touch $@

-include $(TIDY_OTHERS:.ok=.d) $(TIDY_MODULE:.ok=.d)
