# The npm packages that sign payment notifications in lua-free-tests/payments/.

SIGNERS := lua-free-tests/signers

.PHONY: signers
signers: $(SIGNERS)/node_modules/.package-lock.json
blackbox: signers

$(SIGNERS)/node_modules/.package-lock.json: $(SIGNERS)/package-lock.json
	cd $(SIGNERS) && npm ci --engine-strict --ignore-scripts --no-audit --no-fund
