"""What a request may cost before it is sent, and what it did cost."""

import json
from dataclasses import dataclass

from crowdd_llm_worker.endpoint import Endpoint, Outcome, Result

_TEMPLATE_TOKENS = 100  # A server wraps the messages in a template of its own.


@dataclass(frozen=True)
class Tariff:
    """A request costs price, unless there are prices for a million input and output tokens."""

    price: float
    token_prices: tuple[float, float] | None = None

    def at_most(self, endpoint: Endpoint, prompt: str) -> float:
        if self.token_prices is None:
            return self.price
        # No token is shorter than a byte.
        size = len(json.dumps(endpoint.request_for(prompt), ensure_ascii=False).encode())
        return self._of_tokens(size + _TEMPLATE_TOKENS, endpoint.most_output_tokens)

    def of(self, result: Result, at_most: float) -> float:
        """A request that may have been billed, for an unknown amount, counts in full."""
        if result.outcome not in (Outcome.REPLIED, Outcome.FAILED):
            return 0.0
        if self.token_prices and (usage := result.usage):
            read, written = usage.prompt_tokens or 0, usage.completion_tokens
            if read > 0 and written is not None and written >= 0:
                return self._of_tokens(read, written)
        return at_most

    def _of_tokens(self, read: float, written: float) -> float:
        assert self.token_prices
        return (read * self.token_prices[0] + written * self.token_prices[1]) / 1e6
