.PHONY: test-label-studio

# The connector against a real Label Studio on loopback, and its savings in simulation.
test-label-studio: .venv/installed .venv-label-studio/installed
	LABEL_STUDIO_PROGRAM=.venv-label-studio/bin/label-studio OPENBLAS_NUM_THREADS=1 \
		.venv/bin/pytest --capture=no plugins/label-studio/acceptance

.venv-label-studio/installed: plugins/label-studio.mk
	$(PYTHON) -m venv .venv-label-studio
	.venv-label-studio/bin/pip install --quiet --no-compile label-studio==1.23.2
	@touch $@
