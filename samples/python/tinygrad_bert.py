"""MiniLM's encoder in plain tinygrad. Nothing here knows of zcopy."""

from collections.abc import Mapping
from typing import Any

HEADS = 12


def encode(weights: Mapping[str, Any], ids: Any, mask: Any) -> Any:
    """Each token's embedding, for a batch of padded sentences."""

    def linear(x: Any, name: str) -> Any:
        return x.linear(weights[f"{name}.weight"].T, weights[f"{name}.bias"]).contiguous()

    def norm(x: Any, name: str) -> Any:
        scale, shift = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return (x.contiguous().layernorm(eps=1e-12) * scale + shift).contiguous()

    batch, length = ids.shape
    x = weights["embeddings.word_embeddings.weight"][ids]
    x = x + weights["embeddings.position_embeddings.weight"][:length]
    x = norm(x + weights["embeddings.token_type_embeddings.weight"][0], "embeddings")
    visible = mask.reshape(batch, 1, 1, length) != 0
    for index in range(sum(name.endswith("query.weight") for name in weights)):
        layer = f"encoder.layer.{index}"
        query, key, value = (
            linear(x, f"{layer}.attention.self.{part}")
            .reshape(batch, length, HEADS, -1)
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        mixed = query.scaled_dot_product_attention(key, value, visible).transpose(1, 2).flatten(2)
        x = norm(
            x + linear(mixed.contiguous(), f"{layer}.attention.output.dense"),
            f"{layer}.attention.output",
        )
        hidden = linear(x, f"{layer}.intermediate.dense")
        hidden = (hidden * (1 + (hidden / 2**0.5).erf()) / 2).contiguous()
        x = norm(x + linear(hidden, f"{layer}.output.dense"), f"{layer}.output")
    return x
