# `make soak`. What it does and checks is at the top of tests/soak/soak.py.
SOAK_SECONDS ?= 600

.PHONY: soak run-soak
soak:
	@$(PACKAGES) install build test
	@$(MAKE) $(JOBS) run-soak

run-soak: all $(addprefix $(BUILD)/tests/programs/,busy puppet)
	PYTHONPATH=tests/bench python3 -B tests/soak/soak.py --build $(BUILD) \
		--seconds $(SOAK_SECONDS) $(if $(SOAK_SEED),--seed $(SOAK_SEED))
