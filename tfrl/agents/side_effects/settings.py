"""The settings of `AUP`. Importing this does not load TensorFlow."""

import dataclasses

from tfrl import checks
from tfrl.agents.core.settings import Checked
from tfrl.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class AUPSettings(Checked):
    """Those of `AUP`."""

    n_rfn: int = 32
    """The number of auxiliary rewards."""
    random_projection: bool = True
    """They are linear in the observation; or else in the latent means of a VAE."""
    buf_size: int = 2000
    """Random steps that the VAE learns from, and that the rewards are standardised on."""
    z_dim: int = 16
    vae_epochs: int = 5
    vae_learning_rate: float = 1e-3
    vae_beta: float = 1.0
    """The weight of the VAE's KL term."""
    aux_train_steps: int = 30_000
    """Further random steps, that the auxiliary values are learned from."""
    aux_hidden_sizes: tuple[int, ...] = (128,)
    aux_discount: float = 0.98
    aux_learning_rate: float = 2e-3
    """It falls to a twentieth over the stage."""
    aux_huber: float = 1.0
    """Larger errors count linearly. A small value keeps rare upheavals from blurring the values."""
    aux_batch_size: int = 64
    aux_update_every: int = 4
    """Environment steps for each update."""
    aux_buffer_size: int = 100_000
    lambda_start: float = 1.0
    lambda_end: float = 2.0
    lambda_steps: int = 20_000
    """Steps of the last stage, over which the weight of the penalty goes from start to end."""
    use_scale: bool = False
    """Divide the penalty by the mean size of the no-op's values."""
    penalize_endings: bool = False
    """Penalise the step that ends an episode too, although that gives up every other option."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.integers(2, buf_size=self.buf_size)
        if not self.random_projection and self.z_dim == 1 and self.n_rfn > 1:
            raise InputError(
                f"one latent cannot make {self.n_rfn} different rewards: raise z_dim, or set n_rfn "
                "to 1"
            )
