# make heavy     the black-box tests that are too slow for `make test`

.PHONY: heavy
heavy: PYTEST_FLAGS += -m heavy
heavy: blackbox
