"""A controller's state as versioned bytes. A restored controller makes the same decisions.

The state is every public attribute of the controller and of its parts. Private attributes derive
from the settings. A test pins the list of names to the format version.
"""

import io
import json
import zipfile
from collections.abc import Iterator

import numpy as np
from pydantic import TypeAdapter

from viru.decide.controller import Controller
from viru.decide.settings import Settings

FORMAT = 2
_SETTINGS = TypeAdapter(Settings)


def fields(part: object, prefix: str = "") -> Iterator[tuple[str, object, str]]:
    """Yield the path, the owner and the attribute name of each piece of state."""
    for name, value in vars(part).items():
        if name.startswith("_"):
            continue
        if hasattr(value, "__dict__"):
            yield from fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, part, name


def save(controller: Controller) -> bytes:
    state = {path: getattr(owner, name) for path, owner, name in fields(controller)}
    arrays = {path: value for path, value in state.items() if isinstance(value, np.ndarray)}
    header = {
        "format": FORMAT,
        "settings": _SETTINGS.dump_python(controller.settings),
        "values": {path: value for path, value in state.items() if path not in arrays},
    }
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, header=json.dumps(header), **arrays)
    return buffer.getvalue()


def restore(saved: bytes) -> Controller:
    """Rebuild a controller. Raises ValueError for bytes that are damaged or in another format."""
    try:
        state = dict(np.load(io.BytesIO(saved), allow_pickle=False))
        header = json.loads(state["header"].item())
        if header["format"] != FORMAT:
            raise ValueError(f"the snapshot has format {header['format']}, not {FORMAT}")
        state |= header["values"]
        controller = Controller(_SETTINGS.validate_python(header["settings"]))
        for path, owner, name in list(fields(controller)):
            setattr(owner, name, state[path])
    except (KeyError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"the snapshot is damaged: {error!r}") from None
    return controller
