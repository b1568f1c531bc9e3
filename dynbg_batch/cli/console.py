"""Where commands print. File and camera names pass through here, so nothing is read as markup or wrapped."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from dynbg_batch.video.files import VideoError

FAILED, WRONG_USAGE, INTERRUPTED = 1, 2, 130

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
errors = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with one message and the exit status that fits. Set DYNBG_TRACEBACK=1 to see where an error arose."""
    try:
        yield
    except (ValueError, OSError, RuntimeError, MemoryError, VideoError) as error:
        if os.environ.get("DYNBG_TRACEBACK"):
            traceback.print_exc()
        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        errors.print(f"Error: {message or type(error).__name__}")
        sys.exit(WRONG_USAGE if isinstance(error, ValueError) else FAILED)
