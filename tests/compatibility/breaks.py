"""Which changes to a surface break its users. Anything may be added, as long as nobody has to use it."""

from collections.abc import Iterator
from typing import Any

Traits = dict[str, Any]
Surface = dict[str, Traits]

LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
BOUNDS = LOWER_BOUNDS + UPPER_BOUNDS


def keeps(trait: str, old: Any, new: Any) -> bool:
    """A trait that a subject lacks is None, which restricts nothing and promises nothing."""
    if trait in LOWER_BOUNDS:
        return new is None or (old is not None and new <= old)
    if trait in UPPER_BOUNDS:
        return new is None or (old is not None and new >= old)
    match trait:
        case "accepts" | "values":
            return new is None or (old is not None and set(new) >= set(old))
        case "gives":
            return old is None or (new is not None and set(new) <= set(old))
        case "requires":
            return set(new or ()) <= set(old or ())
        case "always":
            return set(new or ()) >= set(old or ())
        case "pattern":
            return new is None or new == old
        case _:
            return old is None or new == old


def breaks(old: Surface, new: Surface) -> Iterator[str]:
    for subject, was in old.items():
        if (now := new.get(subject)) is None:
            yield f"{subject} is gone"
            continue
        for trait in sorted(was.keys() | now.keys()):
            if not keeps(trait, was.get(trait), now.get(trait)):
                yield f"{subject}: `{trait}` was {was.get(trait)}, and is {now.get(trait)}"
