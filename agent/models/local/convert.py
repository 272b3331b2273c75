"""Turns SmolLM2-style Llama safetensors into a Q8_0 GGUF, one tensor at a time.

A wrongly converted model still loads and talks nonsense, so `can_convert` admits only the
architecture and tokenizer that this file implements.
"""

import json
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from agent.errors import StepglassError

Json = dict[str, Any]

Q8_0 = gguf.GGMLQuantizationType.Q8_0
BLOCK, BLOCK_BYTES = gguf.GGML_QUANT_SIZES[Q8_0]
# numpy has no bfloat16, so its bits are read as integers and widened by hand.
DTYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
ROWS_AT_ONCE = 1024
# The splitting of text that llama.cpp calls "smollm".
PRE_TOKENIZERS = [
    {"type": "Digits", "individual_digits": True},
    {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True},
]
UNSUPPORTED = (
    "attention_bias",
    "mlp_bias",
    "quantization_config",
    "rope_interleaved",
    "rope_scaling",
)


def can_convert(read: Callable[[str], Json]) -> bool:
    """Judge a repository by its small JSON files, which `read` fetches by name."""
    return _is_plain_llama(read("config.json")) and _is_smollm(read("tokenizer.json"))


def _is_plain_llama(config: Json) -> bool:
    return (
        config.get("architectures") == ["LlamaForCausalLM"]
        and config.get("hidden_act", "silu") == "silu"
        and not any(config.get(feature) for feature in UNSUPPORTED)
        and _rope(config).get("rope_type", "default") == "default"
        and config["hidden_size"] % BLOCK == config["intermediate_size"] % BLOCK == 0
        and config.get("head_dim") in (None, _head_size(config))
    )


def _is_smollm(tokenizer: Json) -> bool:
    return (
        tokenizer["model"].get("type") == "BPE"
        and (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers") == PRE_TOKENIZERS
        and not tokenizer.get("normalizer")
        and not (tokenizer.get("post_processor") or {}).get("special_tokens")
    )


def _rope(config: Json) -> Json:
    return config.get("rope_parameters") or config


def _head_size(config: Json) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


@dataclass(frozen=True)
class Tensor:
    """Where a tensor lies in a safetensors file, under its GGUF name."""

    name: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    @property
    def quantised(self) -> bool:
        return len(self.shape) == 2

    @property
    def converted_bytes(self) -> int:
        count = math.prod(self.shape)
        return count // BLOCK * BLOCK_BYTES if self.quantised else count * 4


def convert(folder: Path, target: Path, report: Callable[[int, int], object]) -> None:
    """Write the model in `folder` to `target`. Reports the bytes written and their total."""
    config = json.loads((folder / "config.json").read_bytes())
    tensors = list(_tensors(folder, config))
    total, done = sum(tensor.converted_bytes for tensor in tensors), 0
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    _add_architecture(writer, config)
    _add_tokenizer(writer, folder, config["vocab_size"])
    for tensor in tensors:
        kind = Q8_0 if tensor.quantised else None
        size = tensor.converted_bytes
        writer.add_tensor_info(tensor.name, tensor.shape, np.dtype(np.float32), size, kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in tensors:
            writer.write_tensor_data(_converted(tensor, _head_size(config)))
            done += tensor.converted_bytes
            report(done, total)
    finally:
        writer.close()
    with partial.open("ab") as written:
        os.fsync(written.fileno())
    partial.replace(target)


def _tensors(folder: Path, config: Json) -> Iterator[Tensor]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for file in sorted(folder.glob("*.safetensors")):
        with file.open("rb") as content:
            header = json.loads(content.read(int.from_bytes(content.read(8), "little")))
            start = content.tell()
        for key, entry in header.items():
            if key == "__metadata__" or key.endswith(".inv_freq"):
                continue
            name = names.get_name(key, try_suffixes=(".weight",))
            if name is None or entry["dtype"] not in DTYPES:
                raise StepglassError(f"The tensor {key} cannot be converted: use a GGUF model.")
            offset = start + entry["data_offsets"][0]
            yield Tensor(name, file, offset, DTYPES[entry["dtype"]], tuple(entry["shape"]))


def _converted(tensor: Tensor, head_size: int) -> NDArray[Any]:
    values = np.fromfile(tensor.file, tensor.dtype, math.prod(tensor.shape), offset=tensor.offset)
    if not tensor.quantised:
        return _widened(values)
    if tensor.name.endswith(("attn_q.weight", "attn_k.weight")):
        # Transformers rotates a head's first half against its second; llama.cpp rotates
        # neighbours. Interleaving the rows of each head makes the two agree.
        values = values.reshape(-1, 2, head_size // 2, tensor.shape[1]).swapaxes(1, 2)
    rows = values.reshape(tensor.shape)
    batches = np.array_split(rows, math.ceil(len(rows) / ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(_widened(batch), Q8_0) for batch in batches])


def _widened(values: NDArray[Any]) -> NDArray[np.float32]:
    if values.dtype == DTYPES["BF16"]:
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def _add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    heads = config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(_rope(config).get("rope_theta", 10_000))


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    kinds = gguf.TokenType
    tokens = {id: (text, kinds.NORMAL) for text, id in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = kinds.CONTROL if added["special"] else kinds.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    listed = [tokens.get(id, (f"[PAD{id}]", kinds.UNUSED)) for id in range(size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text for text, _ in listed])
    writer.add_token_types([kind for _, kind in listed])
    special = gguf.SpecialVocab(folder, load_merges=True, n_vocab=size)
    special.add_special_token.setdefault("bos", False)
    special.add_to_gguf(writer, quiet=True)
