"""Progress bars. They show on a terminal only, once the work has taken a second."""

from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from tqdm import tqdm


def steps_bar(title: str, total: int) -> "tqdm[NoReturn]":
    layout = "{desc} {percentage:3.0f}% {bar} {elapsed}"
    return tqdm(desc=title, total=total, bar_format=layout, disable=None, delay=1, leave=False)


def bytes_bar(title: str, files: Iterable[Path] = ()) -> "tqdm[NoReturn]":
    total = sum(file.stat().st_size for file in files if file.is_file()) or None
    return tqdm(
        desc=title, total=total, unit="B", unit_scale=True, disable=None, delay=1, leave=False
    )
