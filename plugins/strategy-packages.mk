# The crowd-kit adapter, the examples and a generated package, through their real entry points.
PLUGINS_VENV := .venv-plugins
PLUGINS_BIN := $(CURDIR)/$(PLUGINS_VENV)/bin
GENERATED := $(PLUGINS_VENV)/generated/trial
ALL_HOOKS := inference feature-selector expert-selector recommender verification-selector command

.PHONY: test-plugins

test-plugins: $(PLUGINS_VENV)/installed
	cd plugins/examples && "$(PLUGINS_BIN)/mypy" && "$(PLUGINS_BIN)/pytest"
	cd plugins/crowd-kit && "$(PLUGINS_BIN)/mypy" && "$(PLUGINS_BIN)/pytest"
	"$(PLUGINS_BIN)/pip" uninstall --quiet --yes crowdd-trial
	rm -rf $(GENERATED)
	"$(PLUGINS_BIN)/crowdd" plugins new $(GENERATED) $(ALL_HOOKS:%=--hook %)
	"$(PLUGINS_BIN)/pip" install --quiet ./$(GENERATED)
	"$(PLUGINS_BIN)/crowdd" plugins check trial
	cd $(GENERATED) && "$(PLUGINS_BIN)/pytest" && "$(PLUGINS_BIN)/mypy"
	cd $(GENERATED) && "$(PLUGINS_BIN)/ruff" check --no-respect-gitignore
	cd $(GENERATED) && "$(PLUGINS_BIN)/ruff" format --check --no-respect-gitignore

$(PLUGINS_VENV)/installed: pyproject.toml plugins/crowd-kit/pyproject.toml plugins/examples/pyproject.toml
	$(PYTHON) -m venv $(PLUGINS_VENV)
	"$(PLUGINS_BIN)/pip" install --quiet --no-compile --editable ".[test,lint]"
	"$(PLUGINS_BIN)/pip" install --quiet --no-compile --editable plugins/examples --editable plugins/crowd-kit
	@touch $@
