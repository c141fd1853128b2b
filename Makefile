# With a ROS 2 sourced, these use it. Without one they install ROS 2 as wheels into .venv.
SHELL := bash
PYTHON ?= python3
ACTIVATE := . .venv/bin/activate
COLCON_BUILD := colcon build --merge-install --symlink-install --base-paths .
INSTALLED := .venv/installed-for-$(or $(ROS_DISTRO),wheels)

ifneq ($(MAKECMDGOALS),gpu-check)
ifneq ($(filter-out $(INSTALLED),$(wildcard .venv/installed-for-*)),)
$(error .venv was set up for another ROS 2. Source that one, or run: rm -rf .venv build install)
endif
endif

.PHONY: setup lint test demo wheel-check floor-check gpu-check

setup: .venv/built

lint: setup
	$(ACTIVATE) && ruff check . && ruff format --check . && mypy

test: lint
	$(ACTIVATE) && dev/install_browser.sh
	@# A sourced ROS 2 brings pytest plug-ins that are written for an older pytest.
	@# A file stays with one worker, since its tests share a node or a browser.
	$(ACTIVATE) && PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -p xdist -n logical --maxprocesses 4 --dist loadfile

demo: setup
	$(ACTIVATE) && python -m dev.demo out/demo

wheel-check: setup
	$(ACTIVATE) && dev/check_wheel.sh

floor-check: setup
	$(ACTIVATE) && dev/check_wheel.sh lowest

# Installs nothing: it needs requirements.txt in .venv or in $(PYTHON), but no ROS and no network.
gpu-check:
	$(or $(wildcard .venv/bin/python),$(PYTHON)) -m benchmarks.gpu_check

.venv/bin/activate:
	$(PYTHON) -m venv .venv

$(INSTALLED): requirements.txt dev/requirements.txt dev/requirements-ros.txt setup.py | .venv/bin/activate
	.venv/bin/pip install -r dev/requirements.txt $(if $(ROS_DISTRO),,-r dev/requirements-ros.txt) -e .
	touch $@

.venv/built: $(INSTALLED) CMakeLists.txt package.xml $(wildcard msg/* launch/*.py)
ifdef ROS_DISTRO
	$(COLCON_BUILD)
else
	@# The wheels name include folders that existed only where they were built.
	sed -i 's#"/opt/python/[^"]*"#""#' .venv/share/*/cmake/export_*__rosidl_generator_pyExport.cmake
	$(ACTIVATE) && AMENT_PREFIX_PATH="$$VIRTUAL_ENV" CMAKE_PREFIX_PATH="$$VIRTUAL_ENV" $(COLCON_BUILD) dev/tf2_msgs
endif
	grep -q dev/activate.sh .venv/bin/activate || echo '. "$$VIRTUAL_ENV/../dev/activate.sh"' >> .venv/bin/activate
	touch $@
