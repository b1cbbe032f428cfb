"""Records and Python: rules, as in Inferno, and lazy collections, as in Plume."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pmux.dataflow.flow import Collection, Flow, Grouped
    from pmux.records.application import run_rule
    from pmux.records.rules import Keyset, Rule

__all__ = ["Collection", "Flow", "Grouped", "Keyset", "Rule", "run_rule"]
_HOMES = {"Keyset": "records.rules", "Rule": "records.rules", "run_rule": "records.application"}


def __getattr__(name: str) -> object:
    """`pmux count` must not pay for cloudpickle."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"pmux.{_HOMES.get(name, 'dataflow.flow')}", fromlist=[name]), name)
