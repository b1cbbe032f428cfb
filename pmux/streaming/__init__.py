"""Jobs that keep running."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pmux.streaming.flow import Keyed, Stream, follow, generate, results
    from pmux.streaming.operators import saved_states

__all__ = ["Keyed", "Stream", "follow", "generate", "results", "saved_states"]


def __getattr__(name: str) -> object:
    """An operator's process imports this package in every round, and must not pay for the engine."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.{'operators' if name == 'saved_states' else 'flow'}", fromlist=[name]), name)
