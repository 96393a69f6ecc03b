"""``--model file.py:function``: a model that the user's own code builds."""

import sys
import traceback
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from gazeprobe.errors import GazeprobeError
from gazeprobe.models.model import Model


def load_built(path: Path, function: str) -> Model:
    """Run the file, and call its function. As in a script, the file can import those beside it."""
    name = f"gazeprobe_builder_{path.stem}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path.resolve())
    folder = str(path.resolve().parent)
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):
            # Compiled from source each time: cached bytecode can outlive a quick edit.
            exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
            if not callable(build := vars(module).get(function)):
                raise GazeprobeError(f"it defines no function {function!r}.")
            model = build()
    except GazeprobeError as error:
        raise GazeprobeError(f"{path}: {error}") from error
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == module.__file__
        ]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise GazeprobeError(f"{where}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
    if not isinstance(model, Model):
        raise GazeprobeError(f"{path}: {function}() must return a gazeprobe.Model, but gave {type(model).__name__}.")
    return replace(model, name=model.name or f"{path.name}:{function}")
