# make rabbitmq4   installs conda-forge's RabbitMQ 4 in build/rabbitmq4, with micromamba.
#                  A stack that needs it runs this itself.
# RABBITMQ4=1      run, blackbox, heavy, chaos or bench on it, instead of on Debian's RabbitMQ

ifneq ($(RABBITMQ4),)
export SECKILL_RABBITMQ4 := $(RABBITMQ4)
endif

.PHONY: rabbitmq4
rabbitmq4: build/rabbitmq4/installed

build/rabbitmq4/installed:
	@command -v micromamba >/dev/null || \
		{ echo "RabbitMQ 4 is installed from conda-forge with micromamba, which is not on PATH." \
			"Install micromamba; see \"RabbitMQ 4\" in lua-free-tests/README.md." >&2; exit 1; }
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(abspath $(@D)) \
		--override-channels --channel conda-forge 'rabbitmq-server>=4.2,<5'
	@touch $@
