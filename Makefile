# Each target sets up what it needs, under .venv and without root. See docs/install.md.
.PHONY: demo test test-ubuntu test-installs lint build bench clean
unexport MAKEFLAGS # colcon's own make would find no jobserver, and use one core

TOOLS := .venv$(if $(ROS_DISTRO),-$(ROS_DISTRO))/bin
# The races against the peers. Name others from benchmarks/ for accuracy or the ROS graph.
BENCHMARKS ?= switched_speed mobility_peers fusion_speed log_reading ratios

demo: build
	@scripts/with-ros hybrid-estimation demo --output build/demo $${LOG:+-- "$$LOG"}

test:
	@scripts/set-up tools workspace
	scripts/with-ros python -m pytest

test-ubuntu:
	nice scripts/check-install ubuntu

test-installs:
	scripts/check-install wheel sdist git

lint:
	@scripts/set-up tools
	$(TOOLS)/ruff check .
	$(TOOLS)/ruff format --check .
	$(TOOLS)/mypy
	$(TOOLS)/lint-imports

build:
	@scripts/set-up workspace

bench:
	@scripts/set-up tools workspace
	@failed=; for name in $(BENCHMARKS); do \
	  echo "== $$name"; scripts/with-ros python -m benchmarks.$$name || failed="$$failed $$name"; \
	done; [ -z "$$failed" ] || { echo "Failed:$$failed" >&2; exit 1; }

clean:
	rm -rf .venv .venv-* build install log hybrid_estimation/kernels/*.so hybrid_estimation/kernels/*.c
