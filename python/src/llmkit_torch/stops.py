"""Stop strings in streamed text."""

from collections.abc import Iterable

from . import _native


class StopMatcher:
    """Passes text through, piece by piece, and ends it at the first stop. It lets out no part of that stop.

    A piece is a `str`, or bytes that may end inside a character. `copy.copy` gives a matcher for another stream, which
    shares the compiled stops.
    """

    def __init__(self, stops: str | bytes | Iterable[str | bytes], *, include_stop: bool = False) -> None:
        self._matcher = _native.make_stop_matcher([stops] if isinstance(stops, str | bytes) else stops, include_stop)

    def __copy__(self) -> "StopMatcher":
        copy = StopMatcher.__new__(StopMatcher)
        copy._matcher = _native.copy_stop_matcher(self._matcher)
        return copy

    def feed(self, piece: str | bytes, *, may_stop: bool = True) -> str:
        """The text that can be shown now. Without `may_stop`, a stop that ends in this piece is ordinary text."""
        return _native.feed_stop_matcher(self._matcher, piece, may_stop)

    def flush(self) -> str:
        """What was still held back, when the text ends without a stop."""
        return _native.flush_stop_matcher(self._matcher)

    @property
    def matched_stop(self) -> int | None:
        """Its place in the list."""
        return _native.matched_stop(self._matcher)

    @property
    def stopped(self) -> bool:
        return self.matched_stop is not None
