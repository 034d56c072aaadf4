"""Writing an export only once it has been run and found right."""

import dataclasses
import tempfile
from pathlib import Path

import keras
import numpy as np

from tfrl.errors import InputError, brief
from tfrl.export import formats, marks

ROWS = 32  # Of the inputs that an export is tried on.
_ADVICE = {
    "keras": "register your own classes with Keras, or export as savedmodel or onnx",
    "savedmodel": "export as keras or onnx",
    "onnx": "export as savedmodel, or build the network of layers that ONNX has",
}


@dataclasses.dataclass(frozen=True)
class Export:
    """A model, `ROWS` inputs for it, and the outputs that the original gives for those."""

    model: keras.Model
    inputs: formats.Arrays
    expected: formats.Arrays

    def write(self, kind: str, path: Path) -> None:
        """Write it as `keras`, `savedmodel` or `onnx`. If that fails, an earlier export stays."""
        if any(np.isnan(values).any() for values in (*self.expected, *self.model.get_weights())):
            raise InputError("the network holds or gives NaN: export an earlier snapshot of it")
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as scratch:
            new = Path(scratch, f"new.{kind}")
            if problem := self._problem_in_writing(kind, new):
                raise InputError(
                    f"the {kind} export {problem}, so nothing was written: {_ADVICE[kind]}"
                )
            marks.require_replaceable(kind, path)
            if target.is_dir():
                target.rename(Path(scratch, "old"))
            new.replace(target)

    def _problem_in_writing(self, kind: str, path: Path) -> str | None:
        try:
            formats.write(self.model, kind, path)
            marks.add(kind, path)
            run = formats.opened(kind, path)
            together = run(self.inputs)
            alone = run([column[:1] for column in self.inputs])
        except (OSError, MemoryError):
            raise
        except Exception as error:  # Each converter and runtime has its own kinds.
            return f"does not run ({brief(error)})"
        found = [np.concatenate(pair) for pair in zip(together, alone, strict=True)]
        expected = [np.concatenate([column, column[:1]]) for column in self.expected]
        if len(found) != len(expected) or not all(map(_agree, found, expected)):
            return "gives other results than the original"
        return None


def of_model(model: keras.Model, original: formats.Run | None = None, white: int = 255) -> Export:
    """An encoder or another model, tried on pixels against `original`, or else against itself."""
    rng = np.random.default_rng(0)
    shapes = formats.input_shapes(model, ROWS)
    inputs = [rng.integers(white + 1, size=shape).astype(np.float32) for shape in shapes]
    return Export(model, inputs, original(inputs) if original else formats.call(model, inputs))


def _agree(found: np.ndarray, expected: np.ndarray) -> bool:
    """Up to rounding, which may also tip a near tie between two actions in a row or two."""
    if found.shape != expected.shape or np.isnan(found).any():
        return False
    close = found == expected
    if expected.dtype.kind == "f":
        close = np.isclose(found, expected, rtol=1e-5, atol=1e-4 + 3e-3 * np.ptp(expected, axis=0))
    return int(np.count_nonzero(~close.reshape(len(close), -1).all(axis=1))) <= 2
