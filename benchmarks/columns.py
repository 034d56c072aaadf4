"""Which script measures each table, and how its columns are shown."""

from typing import NamedTuple


class Column(NamedTuple):
    field: str
    title: str
    form: str = "text"  # Or "code", or the format of a number.
    spread: bool = False  # Whether the lowest and the highest seed follow the mean.


class Table(NamedTuple):
    script: str  # Within benchmarks/.
    columns: list[Column]


_COMMAND = Column("command", "`tfrl train`", "code")
_TASK, _STEPS = Column("task", "Task"), Column("steps", "Steps", ",.0f")
_WORKLOAD = Column("case", "Workload")
_FIRST_CALL = Column("first_call_s", "First call, s", ".1f")
_LEAD = Column("lead", "Lead", ".2f")
_ON_AND_OFF = [
    Column("measure", "Part and measure"),
    Column("on", "With", ".3g", True),
    Column("off", "Without", ".3g", True),
]


def _return(form: str) -> Column:
    return Column("mean_return", "Return", form, True)


TABLES = {
    "model_based": Table(
        "learning/model_based.py",
        [_TASK, Column("flags", "Flags", "code"), _STEPS, _return(".0f")],
    ),
    "mujoco_tasks": Table(
        "learning/mujoco_tasks.py",
        [
            _TASK,
            _STEPS,
            Column("agent", "Agent"),
            _return(".3g"),
            Column("minutes", "Minutes", ".1f"),
        ],
    ),
    "planners": Table(
        "learning/planners.py",
        [Column("case", "Planner"), Column("plans", "Plans", ".0f"), _return(".1f")],
    ),
    "adaptation": Table(
        "learning/adaptation.py",
        [
            Column("case", "Model"),
            Column("before", "Before", ".3f", True),
            Column("after", "After", ".3f", True),
        ],
    ),
    "pixels": Table(
        "learning/pixels.py", [_COMMAND, _return(".1f"), Column("r_squared", "R²", ".3f")]
    ),
    "model_free": Table("learning/model_free.py", [_COMMAND, _return(".3g")]),
    "babyai": Table(
        "learning/model_free.py",
        [
            Column("trained_on", "Trained on"),
            Column("played_on", "Played on"),
            Column("success", "Success", ".1%"),
            Column("mean_return", "Return", ".3f"),
        ],
    ),
    "exploration": Table(
        "learning/exploration.py",
        [
            _TASK,
            Column("method", "`explore --method`", "code"),
            Column("cells", "Cells", ".0f"),
            Column("found", "Found", ".0%"),
            Column("greedy", "Greedy", ".0%"),
        ],
    ),
    "episodic": Table(
        "learning/episodic.py",
        [
            Column("case", "Agent"),
            Column("first_goal", "First goal", ".0f"),
            Column("greedy", "Greedy", ".0f"),
            Column("training", "Training", ".0f"),
        ],
    ),
    "goals": Table("learning/goals.py", [_COMMAND, Column("success", "Success", ".0%", True)]),
    "hdqn": Table(
        "learning/hdqn.py",
        [
            _TASK,
            _COMMAND,
            _return(".3f"),
            Column("subgoals", "Subgoals", ".0%"),
        ],
    ),
    "skills": Table(
        "learning/skills.py",
        [
            Column("case", "Method"),
            Column("passed", "Cells", ".3g", True),
            Column("passed_drawn", "With drawn actions", ".3g"),
            Column("ways", "Shortest ways", ".3g"),
        ],
    ),
    "side_effects": Table(
        "learning/side_effects.py", [_COMMAND, Column("damage", "Damage", ".0%")]
    ),
    "safelife": Table(
        "learning/safelife_table.py",
        [
            Column("case", "Agent"),
            _return(".2f"),
            Column("side_effects", "Side effects", ".2f", True),
            Column("exit", "Exits", ".0%"),
        ],
    ),
    "ablations": Table("learning/ablations.py", _ON_AND_OFF),
    "mechanisms": Table("learning/mechanisms.py", _ON_AND_OFF),
    "goal_mechanisms": Table("learning/goal_mechanisms.py", _ON_AND_OFF),
    "cem": Table(
        "speed/planning.py",
        [
            _WORKLOAD,
            Column("tfrl_ms", "tfrl", ".1f"),
            Column("bfloat16_ms", "tfrl, bfloat16", ".1f"),
            Column("mbrl_ms", "mbrl-lib", ".1f"),
            Column("torch_ms", "PyTorch", ".1f"),
            Column("jax_ms", "JAX", ".1f"),
            Column("share_of_peak", "Share of peak", ".0%"),
            _FIRST_CALL,
        ],
    ),
    "mppi": Table(
        "speed/planning.py",
        [_WORKLOAD, Column("tfrl_ms", "tfrl", ".1f"), Column("peer_ms", "pytorch_mppi", ".1f")],
    ),
    "scaling": Table(
        "speed/scaling.py",
        [
            _WORKLOAD,
            Column("usual_ms", "Usual, ms", ".1f"),
            Column("candidates", "Candidates", ".1f"),
            Column("horizon", "Horizon", ".1f"),
            Column("environments", "Environments", ".1f"),
        ],
    ),
    "wall_time": Table(
        "speed/wall_time.py",
        [
            _TASK,
            Column("side", "Library"),
            Column("learned", "Learned", ".0%"),
            Column("seconds", "Seconds", ".1f", True),
            Column("episodes", "Episodes", ".0f"),
        ],
    ),
    "agents": Table(
        "speed/agents.py",
        [
            _WORKLOAD,
            Column("tfrl", "tfrl", ",.0f"),
            Column("sb3", "SB3", ",.0f"),
            Column("sbx", "SBX", ",.0f"),
            _LEAD,
            _FIRST_CALL,
        ],
    ),
    "vae": Table(
        "speed/vae.py",
        [_TASK, Column("tfrl", "tfrl", ".3g"), Column("torch", "PyTorch", ".3g"), _LEAD],
    ),
    "vae_memory": Table(
        "speed/vae.py", [Column("case", "Pictures", ",.0f"), Column("peak_mb", "Peak, MB", ",.0f")]
    ),
    "neighbours": Table(
        "speed/neighbours.py",
        [
            Column("key_size", "Key size", ".0f"),
            Column("queries", "Queries", ".0f"),
            Column("tfrl_ms", "tfrl", ".2f"),
            Column("faiss_ms", "faiss", ".2f"),
            Column("torch_ms", "PyTorch", ".2f"),
        ],
    ),
    "ray_sampling": Table(
        "speed/ray_sampling.py", [Column("case", "Where"), Column("rate", "Steps/s", ".1f")]
    ),
    "gpu": Table(
        "speed/gpu.py",
        [
            Column("workload", "Workload"),
            Column("planner", "Planner"),
            Column("environments", "Environments"),
            Column("ms", "tfrl", ".3g"),
            Column("pytorch_ms", "PyTorch", ".3g"),
            Column("times_faster", "Lead", ".1f"),
            Column("compile_s", "Compiling, s", ".1f"),
            Column("action_difference", "Action's difference", ".3g"),
        ],
    ),
    "soak": Table(
        "robustness/soak.py",
        [
            Column("case", "Script", "code"),
            Column("kills", "Kills", ".0f"),
            Column("in_saves", "During saves", ".0f"),
        ],
    ),
    "footprint": Table(
        "robustness/footprint.py",
        [
            _COMMAND,
            Column("mb_at_50", "Halfway", ",.0f"),
            Column("mb_at_90", "Near the end", ",.0f"),
            Column("peak_mb", "Peak", ",.0f"),
        ],
    ),
}
