"""Fetches a SmolLM2 model from Hugging Face, and writes it in llama.cpp's format."""

import json
import os
import shutil
import struct
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float32]


def fetch(model: str, name: str, folder: Path) -> Path:
    path = folder / name
    if not path.exists():
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
        partial = path.with_suffix(".partial")
        address = f"{hub}/{model}/resolve/main/{name}"
        with urllib.request.urlopen(address) as reply, partial.open("wb") as file:
            shutil.copyfileobj(reply, file)
        partial.rename(path)
    return path


def tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    content = memoryview(path.read_bytes())
    start = 8 + struct.unpack("<Q", content[:8])[0]
    for name, facts in json.loads(bytes(content[8:start])).items():
        if name == "__metadata__":
            continue
        if facts["dtype"] != "BF16":
            raise ValueError(f"{name} is {facts['dtype']}, and only BF16 is read")
        first, last = facts["data_offsets"]
        halves = np.frombuffer(content[start + first : start + last], dtype="<u2")
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(facts["shape"])


def interleave(weights: Weights, heads: int) -> Weights:
    """llama.cpp rotates neighbouring pairs, where Transformers pairs each head's two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_vocabulary(writer: gguf.GGUFWriter, tokenizer: Path) -> None:
    facts = json.loads(tokenizer.read_text(encoding="utf-8"))
    vocabulary: dict[str, int] = facts["model"]["vocab"]
    special = {token["content"] for token in facts["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if it in special else kinds.NORMAL for it in tokens])
    merges = facts["model"]["merges"]
    writer.add_token_merges([it if isinstance(it, str) else " ".join(it) for it in merges])
    writer.add_add_bos_token(False)


def convert(model: str, folder: Path) -> Path:
    output = folder / "model.gguf"
    if output.exists():
        return output
    folder.mkdir(parents=True, exist_ok=True)
    config = json.loads(fetch(model, "config.json", folder).read_text())
    layers = config["num_hidden_layers"]
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(output.with_suffix(".partial"), "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    add_vocabulary(writer, fetch(model, "tokenizer.json", folder))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, weights in tensors(fetch(model, "model.safetensors", folder)):
        if count := heads.get(name.split(".")[-2]):
            weights = interleave(weights, count)
        known = names.get_name(name, try_suffixes=[".weight"]) or name
        if weights.ndim == 1:
            writer.add_tensor(known, weights)
        else:
            writer.add_tensor(known, gguf.quants.quantize(weights, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return output.with_suffix(".partial").rename(output)


if __name__ == "__main__":
    print(convert(sys.argv[1], Path(sys.argv[2])))
