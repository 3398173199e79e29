# make install | uninstall   honour PREFIX, DESTDIR and the directories below
# make deb                   both Debian packages, into $(BUILD)/deb
# make check-install         runs a sale on a source installation and on the packages

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MODULEDIR ?= $(PREFIX)/lib/nginx/modules
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),/etc,$(PREFIX)/etc)

.PHONY: install uninstall deb check-install

INSTALLED_PROGRAM = $(DESTDIR)$(BINDIR)/seckill
INSTALLED_MODULE = $(DESTDIR)$(MODULEDIR)/$(notdir $(MODULE))
INSTALLED_UNIT = $(DESTDIR)$(UNITDIR)/seckill.service
INSTALLED_ADMIN_UNIT = $(DESTDIR)$(UNITDIR)/seckill-admin.service
INSTALLED_MANUAL = $(DESTDIR)$(DATADIR)/man/man1/seckill.1
INSTALLED_DATA = $(DESTDIR)$(DATADIR)/seckill
INSTALLED_DOCS = $(DESTDIR)$(DATADIR)/doc/seckill
INSTALLED_SETTINGS = $(DESTDIR)$(SYSCONFDIR)/seckill

# The files in conf/ contain Debian's paths, which this rewrites.
define install_relocated
sed -e 's|/etc/seckill|$(SYSCONFDIR)/seckill|g' -e 's|/usr/share/\(doc/\)\?seckill|$(DATADIR)/\1seckill|g' \
	-e 's|/usr/bin/seckill|$(BINDIR)/seckill|g' -e 's|/usr/lib/nginx/modules|$(MODULEDIR)|g' \
	$(2) | install -D -m $(1) /dev/stdin "$(3)"
endef

install_setting = [ -e "$(INSTALLED_SETTINGS)/$(3)" ] && echo "Kept $(SYSCONFDIR)/seckill/$(3)" || \
	$(call install_relocated,$(1),$(2),$(INSTALLED_SETTINGS)/$(3))

# install(1) replaces a file rather than writing into it, so a running nginx keeps its module.
install: all
	install -D $(WORKER) "$(INSTALLED_PROGRAM)"
	install -D -m 644 $(MODULE) "$(INSTALLED_MODULE)"
	install -D -m 644 docs/seckill.1 "$(INSTALLED_MANUAL)"
	install -D -m 644 -t "$(INSTALLED_DATA)/web" $(filter-out web/config.js,$(wildcard web/*))
	install -D -m 644 -t "$(INSTALLED_DATA)/dashboard" dashboard/*
	install -D -m 644 -t "$(INSTALLED_DATA)" conf/alerts.yml conf/grafana-dashboard.json \
		conf/redis.conf conf/rabbitmq*.conf
	install -D -m 644 -t "$(INSTALLED_DOCS)" CHANGELOG.md docs/*.md docs/*.yaml
	sed -i -e 's|](../CHANGELOG|](CHANGELOG|' -e 's|](../conf/nginx|]($(SYSCONFDIR)/seckill/nginx|' \
		-e 's|](../conf/|](../../seckill/|' "$(INSTALLED_DOCS)"/*.md
	install -D -m 644 -t "$(INSTALLED_DOCS)/images" docs/images/*
	@$(call install_relocated,644,conf/seckill.service,$(INSTALLED_UNIT))
	@$(call install_relocated,644,conf/seckill-admin.service,$(INSTALLED_ADMIN_UNIT))
	@$(call install_setting,644,conf/nginx.conf,nginx.conf)
	@$(call install_setting,600,conf/seckill.env,seckill.env)
	@$(call install_setting,644,web/config.js,page.js)
	ln -sfr "$(INSTALLED_SETTINGS)/page.js" "$(INSTALLED_DATA)/web/config.js"
	@echo "Settings are in $(SYSCONFDIR)/seckill. Next: docs/install.md"

uninstall:
	rm -f "$(INSTALLED_PROGRAM)" "$(INSTALLED_MODULE)" "$(INSTALLED_UNIT)" "$(INSTALLED_MANUAL)"
	rm -f "$(INSTALLED_ADMIN_UNIT)"
	rm -rf "$(INSTALLED_DATA)" "$(INSTALLED_DOCS)"
	@echo "Settings and keys remain in $(SYSCONFDIR)/seckill."

# Built in a copy, because dpkg-buildpackage writes into the source and into the parent directory.
deb:
	@scripts/deps build deb
	@[ "$$(dpkg-parsechangelog -S Version)" = "$(VERSION)" ] || \
		{ echo "debian/changelog needs an entry for $(VERSION)" >&2; exit 1; }
	rm -rf $(BUILD)/deb
	mkdir -p $(BUILD)/deb/source
	cp -a CHANGELOG.md Makefile VERSION config *.c clients conf core dashboard debian docs mk module scripts sql \
		web worker $(BUILD)/deb/source
	cd $(BUILD)/deb/source && env -u MAKEFLAGS dpkg-buildpackage --build=binary --no-sign
	rm -rf $(BUILD)/deb/source
	@ls $(BUILD)/deb/*.deb

check-install:
	@scripts/deps build run deb
	scripts/check-install $(if $(PORT),--port $(PORT))
