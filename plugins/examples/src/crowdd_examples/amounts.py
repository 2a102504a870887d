"""The type of prices, weights and costs. crowdd checks options against their annotations."""

from typing import Annotated

from msgspec import Meta

Amount = Annotated[float, Meta(ge=1e-9, le=1e9)]
