"""Field types that accept values as people, YAML and the command line write them."""

import re
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _not_empty(cls, value: Any) -> Any:
        # Snakemake would let it replace the section below it, and lose those settings unseen.
        if value is None:
            raise ValueError("the section is empty; remove it, or indent its keys under it")
        return value


def number(value: Any) -> Any:
    """Read '1e-3', '20_000' and '2e4', which YAML or --config hand over as text."""
    if isinstance(value, bool):
        raise ValueError("write a number")
    if not isinstance(value, str):
        return value
    if re.search(r"\d,\d", value):
        raise ValueError("write a decimal point and no thousands separator, or a list in [ ]")
    try:
        exact = Decimal(value.strip())
    except InvalidOperation:
        raise ValueError("write a number") from None
    if not exact.is_finite() or abs(exact.adjusted()) > 30:
        raise ValueError("write a finite number of ordinary size")
    return int(exact) if exact == exact.to_integral_value() else float(exact)


def listed(value: Any) -> Any:
    """Let one value stand for a list of one."""
    return value if isinstance(value, list | tuple | range) else [value]


Int = Annotated[int, BeforeValidator(number)]
Float = Annotated[float, BeforeValidator(number)]
Seed = Annotated[Int, Field(ge=0, lt=2**31)]
