"""Progress bars for files. They show on a terminal only, once the work has taken a second."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm


def bytes_bar(title: str, files: Iterable[Path] = ()) -> "tqdm[NoReturn]":
    from tqdm import tqdm

    total = sum(file.stat().st_size for file in files if file.is_file()) or None
    return tqdm(
        desc=title, total=total, unit="B", unit_scale=True, disable=None, delay=1, leave=False
    )
