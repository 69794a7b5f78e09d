"""The recipe: every setting that the user left open, chosen for the backbone and the device."""

from dataclasses import dataclass

from keyout.heads.neural import flag_method
from keyout.options import FROM_SCRATCH, FinetuneOptions, MethodOptions

# Chosen on the reef fish's training rows.
_CPU_BLOCKS = 4
_CPU_SHOWINGS = 10_000
"""Photos times epochs: about six minutes on two cores for the default backbone."""
_EPOCHS, _SCRATCH_EPOCHS = (2, 15), 40
_RATE, _HEAD_RATE, _SCRATCH_RATE, _SLOWING = 3e-4, 3e-4, 2e-3, 0.8
_SGD_RATE, _SGD_BATCH = 0.01, 24
"""As published with the imbalance losses."""


@dataclass(frozen=True)
class Plan:
    """`options.FinetuneOptions` with nothing left open.

    Attributes:
        training_count, validation_count: The numbers of photos for training and for validation.
        slowing: The rate of a block, as a share of the next one's.
        scaled: Whether ranks are weighted by their numbers of classes.
    """

    training_count: int
    validation_count: int
    pretrained: bool
    blocks: int | None
    epochs: int
    patience: int
    batch: int
    optimiser: str
    rate: float
    head_rate: float
    slowing: float
    sampler: str
    scaled: bool
    method: MethodOptions
    seed: int

    @classmethod
    def of(
        cls,
        backbone: str,
        tuning: FinetuneOptions,
        method: MethodOptions,
        seed: int,
        *,
        training_count: int,
        validation_count: int,
        flags: bool,
        gpu: bool,
    ) -> "Plan":
        """The plan for one backbone. `flags` says whether there are 0/1 traits to learn."""
        pretrained, sgd = backbone not in FROM_SCRATCH, tuning.optimiser == "sgd"
        rate = tuning.rate or (_SGD_RATE if sgd else _RATE if pretrained else _SCRATCH_RATE)
        epochs = (
            _EPOCHS[1]
            if gpu
            else min(max(round(_CPU_SHOWINGS / training_count), _EPOCHS[0]), _EPOCHS[1])
        )
        return cls(
            training_count=training_count,
            validation_count=validation_count,
            pretrained=pretrained,
            blocks=(tuning.blocks or (None if gpu else _CPU_BLOCKS)) if pretrained else None,
            epochs=tuning.epochs or (epochs if pretrained else _SCRATCH_EPOCHS),
            patience=tuning.patience,
            batch=tuning.batch or (_SGD_BATCH if sgd else 32),
            optimiser=tuning.optimiser,
            rate=rate,
            head_rate=_HEAD_RATE if pretrained and not sgd else rate,
            slowing=_SLOWING if pretrained else 1.0,
            sampler=(flag_method(method) if flags else method).sampler or "none",
            scaled=tuning.rank_weights == "scaled",
            method=method,
            seed=seed,
        )
