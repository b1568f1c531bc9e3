"""Where commands print. File and camera names pass through here, so nothing is read as markup or wrapped."""

from rich.console import Console

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
errors = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)
