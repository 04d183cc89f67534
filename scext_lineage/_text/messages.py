"""What the package tells the user, through the logger `scext_lineage`."""

import logging
from collections.abc import Iterable
from difflib import get_close_matches

import scanpy as sc

WARNING, INFO = 1, 2
MOST_NAMES_LISTED = 12


class _AsScanpy(logging.Handler):
    """Writes where scanpy does, and as much: `sc.settings.logfile` and `sc.settings.verbosity`, as they are now."""

    def emit(self, record: logging.LogRecord) -> None:
        if sc.settings.verbosity >= getattr(record, "verbosity", WARNING):
            prefix = f"{record.levelname}: " if record.levelno >= logging.WARNING else ""
            print(prefix + self.format(record), file=sc.settings.logfile, flush=True)


logger = logging.getLogger("scext_lineage")
logger.addHandler(_AsScanpy())
logger.setLevel(logger.level or logging.INFO)
logger.propagate = False  # as scanpy's, or a configured root logger would repeat each message


def warn(message: str) -> None:
    """Say something at scanpy's default verbosity."""
    logger.warning(message)


def note(message: str) -> None:
    """Say something that is no cause for concern at scanpy's default verbosity."""
    logger.info(message)


def inform(message: str) -> None:
    """Say something at verbosity "info" and above."""
    logger.info(message, extra={"verbosity": INFO})


def listed(names: Iterable[object]) -> str:
    """Quote the first few names, for a message."""
    quoted = [repr(str(name)) for name in names]
    rest = len(quoted) - MOST_NAMES_LISTED
    return (", ".join(quoted[:MOST_NAMES_LISTED]) or "none") + (f" and {rest:,} more" if rest > 0 else "")


def suggestion(name: object, known: Iterable[object]) -> str:
    """Return a sentence with the known names that resemble `name`, or else the first few."""
    folded = {str(candidate).casefold(): candidate for candidate in known}
    if close := get_close_matches(str(name).casefold(), folded, cutoff=0.75):
        return f"Did you mean {listed(folded[match] for match in close)}?"
    return f"Available: {listed(folded.values())}."
