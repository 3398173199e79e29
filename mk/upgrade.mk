# make check-upgrade   upgrades each released commit to this build in mid-sale; needs git history

# Every released commit. Add each new release here.
RELEASES := 6efdc17
RELEASE_DIRECTORIES := $(RELEASES:%=$(abspath $(BUILD))/releases/%)

.PHONY: check-upgrade
check-upgrade:
	@scripts/deps build run test
	@$(MAKE) -s -j$(JOBS) all $(RELEASE_DIRECTORIES:%=%.built)
	SECKILL_RELEASES='$(RELEASE_DIRECTORIES)' \
		$(PYTHON) -m pytest lua-free-tests/upgrade/check_upgrade.py $(PYTEST_FLAGS)

# A commit never changes, so each is built once, with its own Makefile.
$(RELEASE_DIRECTORIES:%=%.built): %.built:
	@git cat-file -e '$(*F)^{commit}' || \
		{ echo "release $(*F) is not in this clone: run git fetch --unshallow" >&2; exit 1; }
	@rm -rf $* && mkdir -p $*
	@set -o pipefail; git archive $(*F) | tar -x -C $*
	@$(MAKE) -s -C $* BUILD=build all
	@touch $@
