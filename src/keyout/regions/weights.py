"""The finder's fitted numbers, and their file. scripts/fit_finder.py makes them."""

from dataclasses import dataclass
from pathlib import Path

import safetensors.numpy

from keyout.arrays import Floats

SHIPPED = Path(__file__).with_name("finder.safetensors")
CREDIT = (
    "Fitted on Missouri Camera Traps (Zhang, He, Cao and Cao, 2016; published by LILA BC; boxes "
    "from jasonkyungkim/tnc-camera-trap) and on the training photos of Pascal VOC 2007 "
    "(Everingham, Van Gool, Williams, Winn and Zisserman)."
)


@dataclass(frozen=True)
class FinderWeights:
    """Linear models, each [inputs + 1, outputs] with its intercept in the last row.

    Attributes:
        probes: From a patch's late tokens to the subject, kind and side channels of its map.
        texture: From a patch's early token to the few channels in which frames are compared.
        sides: From the scores round a patch to a better guess at the sides of its box.
        lone: From a frame's highest score by looks alone to the log-odds that anything is there.
        burst: The same, from its highest score by looks and change together.
        box: From what is known of a box to the log-odds that it is right, if anything is there.
    """

    probes: Floats
    texture: Floats
    sides: Floats
    lone: Floats
    burst: Floats
    box: Floats

    @classmethod
    def load(cls, path: Path = SHIPPED) -> "FinderWeights":
        """Those that come with Keyout, or others that `save` wrote."""
        return cls(**safetensors.numpy.load_file(path))

    def save(self, path: Path) -> None:
        """Write them as safetensors, with the credit for the data."""
        arrays = {name: values.astype("float32", order="C") for name, values in vars(self).items()}
        safetensors.numpy.save_file(arrays, path, {"credit": CREDIT})
