# make demo | test | setup. The first two include the third.
SHELL := bash
VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
SEED ?= 0

# A sourced ROS 2 is used as it is. Otherwise the venv gets ROS 2 Jazzy as wheels.
ifdef ROS_DISTRO
  # rclpy is built for the system's Python, whatever .python-version tells pyenv.
  export PYENV_VERSION ?= system
  PYTHON ?= python3
  EXTRAS := dev
  VENV_OPTIONS := --system-site-packages
  PACKAGES := .
else
  # The newest Python for which every library has a build. See docs/development.md.
  PYTHON ?= $(or $(shell for one in python3.{13..10}; do $$one -V &>/dev/null && echo $$one && break; done),\
    $(error Install Python 3.13. frankik and OMPL have no build for a later one))
  EXTRAS := dev,ros-wheels
  PACKAGES := . scripts/ros_wheels/tf2_msgs
  CMAKE_OPTIONS := "-DCMAKE_PROJECT_INCLUDE=$(CURDIR)/scripts/ros_wheels/mend_includes.cmake"
  export AMENT_PREFIX_PATH := $(VENV)
  export CMAKE_PREFIX_PATH := $(VENV)
endif
export PATH := $(BIN):$(PATH)

# The locked releases need Python 3.12; on an older one, such as Humble's, pip chooses.
LOCK = $(shell $(PYTHON) -c 'import sys; print("-c requirements.lock" * (sys.version_info >= (3, 12)))')
INSTALLED := $(shell find se3flow_ros launch config msg srv action -type f -not -name '*.pyc')
WITH_ROS := source install/local_setup.bash &&
PYTEST := $(WITH_ROS) OMP_NUM_THREADS=1 python -m pytest
# These run several programs against the clock, so they get the machine to themselves.
REAL_TIME := test/nodes test/robot

.PHONY: demo test setup lint

demo: setup
	@$(WITH_ROS) python -m se3flow_ros.nodes.demo --seed $(SEED) --picture demo.png

test: setup lint
ifdef TESTS
	$(PYTEST) $(TESTS)
else
	$(PYTEST) -n 2 --dist loadfile $(addprefix --ignore=,$(REAL_TIME))
	$(PYTEST) $(REAL_TIME)
endif

lint: .venv/.installed
	ruff check . && ruff format --check . && mypy && lint-imports --no-logo

setup: install/.built
	@.venv/bin/python -m se3flow_ros.kernels.ready

.venv/.installed: pyproject.toml requirements.lock scripts/system_packages.sh
	bash scripts/system_packages.sh $(PYTHON)
	test -d .venv || $(PYTHON) -m venv $(VENV_OPTIONS) .venv
	.venv/bin/python -m pip install $(LOCK) -e '.[$(EXTRAS)]'
	.venv/bin/python scripts/download_models.py
	touch $@

install/.built: .venv/.installed CMakeLists.txt package.xml $(INSTALLED)
	@.venv/bin/python -m colcon --log-level error build --merge-install --paths $(PACKAGES) \
	  --cmake-args --no-warn-unused-cli "-DPython3_EXECUTABLE=$(BIN)/python" $(CMAKE_OPTIONS)
	@touch $@
