"""Why is the next token's P99 high? The kernel's counts are of whole requests, so this goes by a token's place."""

from collections.abc import Iterator

import numpy as np

from hilbench.analysis.tail import Trait, explained
from hilbench.results.records import Latency, Tail
from hilbench.results.telemetry import Mask
from hilbench.results.tokens import TokenTimes

_MOST_REQUESTS = 256


def token_tail_of(times: TokenTimes, next_ms: Latency) -> Tail | None:
    later, request = times.next, times.request[times.position > 1]
    position = later.position.astype(np.float64)

    def traits(slow: Mask, typical: Mask, p50_ms: float) -> Iterator[Trait]:
        last = int(later.position.max())
        early = max((last - 1) // 8, 1)
        within = "right after the first" if early == 1 else f"within {early} tokens of the first"
        yield Trait("after-prompt", f"came {within}", early + 1.5 - position)
        late = position - 0.75 * last
        yield Trait("late-position", "came in the last quarter of their answer", late, is_state=True)
        for place in np.unique(request[slow])[:_MOST_REQUESTS]:
            yield Trait("one-request", f"came in request {place + 1}", 0.5 - np.abs(request - place))

    tail = explained(later.latency_ms, next_ms, traits)
    return tail and tail.model_copy(update={"unobserved": ["what the device did during each token"]})
