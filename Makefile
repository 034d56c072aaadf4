PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := runs/pendulum

.PHONY: demo test test-slow lint docs tables safelife benchmark learning learning-pixels learning-model-free
.PHONY: exploration goals side-effects benchmark-gpu benchmark-ray learning-mujoco reproduce robustness

demo: $(VENV)/.installed-video
	$(BIN)/python experiments/mpc.py --env Pendulum-v1 --steps 800 --seed 0 --run-dir $(DEMO)
	$(BIN)/tfrl evaluate $(DEMO) --video $(DEMO)/demo.gif
	@echo "Open $(DEMO)/curve.png and $(DEMO)/demo.gif"

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

# TensorFlow keeps each compiled program until its process ends, so each half gets new workers.
test-slow: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 -m slow tests/agents
	$(BIN)/pytest -n 2 -m slow --ignore tests/agents

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

tables:
	$(PYTHON) benchmarks/tables.py

safelife: $(VENV)/.built-safelife

benchmark: $(VENV)/.installed-video $(VENV)/.installed-mujoco .venv-peers/.installed
	$(BIN)/python benchmarks/speed/planning.py
	$(BIN)/python benchmarks/speed/scaling.py
	$(BIN)/python benchmarks/speed/wall_time.py
	$(BIN)/python benchmarks/speed/vae.py
	$(BIN)/python benchmarks/speed/agents.py
	$(BIN)/python benchmarks/speed/neighbours.py

benchmark-gpu: $(VENV)/.installed-gpu .venv-peers/.installed
	$(BIN)/python benchmarks/speed/gpu.py

benchmark-ray: $(VENV)/.installed-ray
	$(BIN)/python benchmarks/speed/loopback.py benchmarks/speed/ray_sampling.py

reproduce: safelife $(addprefix $(VENV)/.installed-,video mujoco babyai robotics)
	$(BIN)/python benchmarks/reproduce.py $(ONLY)

robustness: $(VENV)/.installed-video
	$(BIN)/python benchmarks/robustness/install.py $(PYTHONS)
	$(BIN)/python benchmarks/robustness/soak.py
	$(BIN)/python benchmarks/robustness/footprint.py

learning: $(VENV)/.installed-mujoco
	$(BIN)/python benchmarks/learning/model_based.py
	$(BIN)/python benchmarks/learning/adaptation.py

learning-mujoco: $(VENV)/.installed-mujoco
	$(BIN)/python benchmarks/learning/mujoco_tasks.py
	$(BIN)/python benchmarks/learning/planners.py

learning-pixels: $(VENV)/.installed-video
	$(BIN)/python benchmarks/learning/pixels.py

learning-model-free: $(VENV)/.installed-babyai
	$(BIN)/python benchmarks/learning/model_free.py
	$(BIN)/python benchmarks/learning/ablations.py

exploration: $(VENV)/.installed-video
	$(BIN)/python benchmarks/learning/exploration.py
	$(BIN)/python benchmarks/learning/mechanisms.py
	$(BIN)/python benchmarks/learning/episodic.py

goals: $(VENV)/.installed-robotics
	$(BIN)/python benchmarks/learning/goals.py --cases rivalry distance
	$(BIN)/python benchmarks/learning/goals.py --cases robotics --seeds 0 1 2
	$(BIN)/python benchmarks/learning/hdqn.py
	$(BIN)/python benchmarks/learning/skills.py
	$(BIN)/python benchmarks/learning/goal_mechanisms.py

side-effects: safelife
	$(BIN)/python benchmarks/learning/side_effects.py
	$(BIN)/python benchmarks/learning/safelife_table.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"tfrl needs Python 3.11 or newer: run make with PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra.
$(VENV)/.installed-%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -e ".[$*]"
	touch $@

# SafeLife pins a pyemd that no longer compiles, and its build needs numpy without saying so.
$(VENV)/.built-safelife: $(VENV)/.installed-safelife
	$(BIN)/python -m pip install --no-deps --no-build-isolation safelife==1.2.2
	touch $@

# mbrl-lib pins old versions that it does not need, so its dependencies are named here.
.venv-peers/.installed: Makefile
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install torch==2.13.0 pytorch-mppi==0.9.1 "gymnasium[mujoco]"
	.venv-peers/bin/python -m pip install hydra-core matplotlib termcolor tqdm
	.venv-peers/bin/python -m pip install stable-baselines3==2.9.2 sbx-rl==0.28.0 faiss-cpu==1.16.1
	.venv-peers/bin/python -m pip install --no-deps mbrl==0.2.0
	touch $@
