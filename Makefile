PYTHON ?= python3
# The tests start many processes, and each would compile crowdd again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-web test test-slow test-web test-oldest-redis lint clean

demo: .venv-demo/installed
	@.venv-demo/bin/crowdd demo

demo-web: .venv-demo/installed
	@.venv-demo/bin/pip install --quiet --editable ".[web]"
	@.venv-demo/bin/crowdd demo --web

test: .venv/installed
	.venv/bin/pytest -n 2 -m "not slow"

# The tests that need a browser, many processes or a long simulation.
test-slow: .venv/installed
	.venv/bin/pytest -n 2 -m slow

# The HTTP API, also under schemathesis, and the console in the Chromium on PATH, on a real daemon.
test-web: .venv/installed
	.venv/bin/pytest -n 2 tests/web/api tests/web/browser tests/web/fuzz

# The oldest redis-py that crowdd supports; `make test` has the newest.
test-oldest-redis: .venv-oldest-redis/installed
	.venv-oldest-redis/bin/pytest -n 2 tests/store tests/test_client.py \
		tests/daemon/test_serving.py tests/daemon/test_full_redis.py \
		tests/daemon/test_faults.py::test_nothing_is_lost_or_repeated_under_faults

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

clean:
	rm -rf .venv .venv-*

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	@touch $@

.venv/installed: pyproject.toml plugins/label-studio/pyproject.toml plugins/llm-worker/pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable ".[test,lint,web]"
	.venv/bin/pip install --quiet --editable plugins/label-studio --editable plugins/llm-worker
	@touch $@

# arq and kombu are here to prove that crowdd installs beside them.
.venv-oldest-redis/installed: pyproject.toml
	$(PYTHON) -m venv .venv-oldest-redis
	.venv-oldest-redis/bin/pip install --quiet --no-compile --editable . "redis==5.2.1" \
		arq "kombu[redis]==5.6.*" hypothesis pytest pytest-xdist
	@touch $@

# Each package in plugins/ brings its own targets.
-include plugins/*.mk
