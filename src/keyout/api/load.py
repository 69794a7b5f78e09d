"""`keyout.load`"""

from keyout.api.model import Model
from keyout.files import StrPath
from keyout.model.file import read_model


def load(path: StrPath | Model) -> Model:
    """Open a model file. That needs neither a network nor PyTorch."""
    return path if isinstance(path, Model) else Model(read_model(path))
