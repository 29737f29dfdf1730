"""Estimates what a model call cost where its log does not say, from the list prices that litellm ships."""

from functools import cache, reduce
from importlib.util import find_spec
from pathlib import Path

from msgspec import Raw, json

from heal_observe.store.arrow import Column, pa, pc


def list_prices(models: Column, uncached: Column, read: Column, written: Column, output: Column) -> Column:
    coded = models.dictionary_encode()
    rates = pa.array(map(_rates, coded.dictionary.to_pylist()), pa.list_(pa.float64()))
    counts = enumerate((uncached, read, written, output))
    return reduce(pc.add, (pc.multiply(count, pc.list_element(rates, at).take(coded.indices)) for at, count in counts))


@cache
def _rates(model: str) -> tuple[float, float, float, float] | None:
    listed = _table().get(model) or _table().get(model.rpartition("/")[2])
    entry: dict[str, float] = json.decode(listed) if listed else {}
    if not (plain := entry.get("input_cost_per_token")):
        return None
    read, written = entry.get("cache_read_input_token_cost"), entry.get("cache_creation_input_token_cost")
    return plain, read or plain, written or plain, entry.get("output_cost_per_token") or 0


@cache
def _table() -> dict[str, Raw]:
    """Read as a file, since importing litellm takes seconds."""
    spec = find_spec("litellm")
    path = Path((spec and spec.origin) or "").parent / "model_prices_and_context_window_backup.json"
    return json.decode(path.read_bytes(), type=dict[str, Raw]) if spec and path.exists() else {}
