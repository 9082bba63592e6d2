PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
TRACES := "$${VIRU_TRACES:-traces}"
TESTBED := PYTHONPATH=hack $(BIN)/python -m testbed

.PHONY: help demo demo-scan picture test test-cluster test-rest test-node faults bench bench-fleet bench-unmanaged bench-scan bench-image lint train generate cluster e2e-kind image-check pin clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-15s %s\n", $$1, $$2}' Makefile

demo: $(READY) ## Scale a Deployment on a throwaway local cluster; TRACE=file.csv plays your own
	@$(TESTBED) demo $${TRACE:+"$$TRACE"}

demo-scan: $(READY) ## Scan a dozen made-up services on a throwaway local cluster, into build/scan
	@$(TESTBED) demo-scan

picture: demo-scan ## Photograph that scan's report for the README; needs Chromium
	PYTHONPATH=hack $(BIN)/python -m testbed.scan.picture build/scan/report.html docs/scan.png

test: $(READY) ## Run every test, on a real control plane where it matters
	@$(MAKE) --no-print-directory --jobs=2 --output-sync=target test-cluster test-rest

# The two run side by side. The first mostly waits, and must not be kept waiting for a core.
test-cluster: $(READY) ## Run the tests that start servers
	$(BIN)/pytest tests/cluster

test-rest: $(READY) ## Run the others
	nice -n 19 $(BIN)/pytest --ignore=tests/cluster -p no:cacheprovider

test-node: $(READY) ## Scale and resize real containers, under a kubelet in a virtual machine
	PYTHONPATH=hack $(BIN)/python -m testbed.vm $(BIN)/pytest tests/node

faults: $(READY) ## Kill, freeze and restart things under the operator, amid surges and unready pods; SEED=N
	@$(TESTBED) faults $$SEED

bench-fleet: $(READY) ## Weigh 1,000 policies against 1,000 real HPAs; about 40 minutes; POLICIES=N
	@PYTHONPATH=hack:benchmarks $(BIN)/python -m fleet $${POLICIES:+--policies "$$POLICIES"} \
	  $${RUNS:+--runs $$RUNS} $${COLD_MINUTES:+--cold-minutes "$$COLD_MINUTES"}

bench-unmanaged: $(READY) ## Weigh the operator beside 3,000 Deployments with no policy; about 5 minutes
	@PYTHONPATH=hack:benchmarks $(BIN)/python -m unmanaged

bench-scan: $(READY) ## Scan 150 workloads, against a loop of viru replay; about 15 minutes
	@PYTHONPATH=hack $(BIN)/python benchmarks/scan.py

bench: $(READY) ## Measure speed, savings against the HPA, KEDA and the VPA, incidents, and what federation gains
	$(BIN)/python benchmarks/reading.py
	$(BIN)/python benchmarks/backtest.py
	$(BIN)/python benchmarks/offline.py
	$(BIN)/python benchmarks/solver.py
	PYTHONPATH=hack $(BIN)/python benchmarks/queries.py
	$(BIN)/python benchmarks/rivals.py
	$(BIN)/python benchmarks/patterns.py
	$(BIN)/python benchmarks/plain_replay.py
	$(BIN)/python benchmarks/skimming.py
	$(BIN)/python benchmarks/incidents.py
	$(BIN)/python benchmarks/noisy_cap.py
	$(BIN)/python benchmarks/queues.py
	$(BIN)/python benchmarks/resources.py
	$(BIN)/python benchmarks/pod_size.py
	$(BIN)/python benchmarks/federation.py

lint: $(READY) ## Check style, types, import layers, the workflow and generated files
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(TESTBED) tool actionlint
	PYTHONPATH=hack $(BIN)/python -m generate --check

train: $(READY) ## Train the shipped weights again, on generated demand; about 15 minutes
	OPENBLAS_NUM_THREADS=1 PYTHONPATH=hack $(BIN)/python -m train

generate: $(READY) ## Rewrite the CRD, deploy/ and the reference tables from their sources
	PYTHONPATH=hack $(BIN)/python -m generate

cluster: $(READY) ## Keep a local cluster running, with the operator installed, until Ctrl-C
	@$(TESTBED) up

e2e-kind: $(READY) ## Build the image and replay a Google trace on kind; needs Docker and kind
	$(BIN)/viru trace download google-2011 --parts 0-13 --output $(TRACES)/google-2011/task_events
	VIRU_TRACES=$(TRACES) $(BIN)/pytest --backend kind tests/cluster/test_google_replay.py

image-check: $(READY) ## Build and start the image with buildah; needs root
	@PYTHONPATH=hack $(BIN)/python -m image check

bench-image: $(READY) ## Weigh the image and its start-up against the release's; needs root
	@PYTHONPATH=hack $(BIN)/python -m image weigh

pin: ## Move constraints.txt to the newest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

clean: ## Remove the virtual environment
	rm -rf .venv

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "viru needs Python 3.11 or later; try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@touch $@
