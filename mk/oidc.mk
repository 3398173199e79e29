# The OpenID provider of lua-free-tests/admission/test_jwks.py.

OIDC := lua-free-tests/oidc

.PHONY: oidc
oidc: $(OIDC)/node_modules/.package-lock.json
blackbox: oidc

$(OIDC)/node_modules/.package-lock.json: $(OIDC)/package-lock.json
	cd $(OIDC) && npm ci --engine-strict --ignore-scripts --no-audit --no-fund
