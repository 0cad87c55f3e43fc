"""Turning a SmolLM2 model's safetensors into a Q8_0 GGUF file, with no PyTorch."""

import json
import re
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, deserialize

from carnet.base import disk
from carnet.base.errors import BadInput
from carnet.base.progress import Progress, Watcher

DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
WEIGHTS_FILE = "model.safetensors"
_SMOLLM_SPLITTING = ["Digits", "ByteLevel"]


def can_convert(folder: Path) -> bool:
    """Any other layout or tokenizer needs llama.cpp's own converter: a guess would give a subtly wrong model."""
    try:
        config, tokenizer, tokenizer_config = _descriptions(folder)
        return (
            config["architectures"] == ["LlamaForCausalLM"]
            and not any(map(config.get, ("rope_scaling", "attention_bias", "mlp_bias", "quantization")))
            and config.get("head_dim") in (None, config["hidden_size"] // config["num_attention_heads"])
            and config["hidden_act"] == "silu"
            and "rope_theta" in config
            and [step["type"] for step in tokenizer["pre_tokenizer"]["pretokenizers"]] == _SMOLLM_SPLITTING
            and not tokenizer["normalizer"]
            and len(tokenizer["model"]["vocab"]) == config["vocab_size"]
            and isinstance(tokenizer_config["chat_template"], str)
        )
    except (OSError, ValueError, KeyError, TypeError):
        return False


def convert(folder: Path, target: Path, watch: Watcher) -> None:
    config, tokenizer, tokenizer_config = _descriptions(folder)
    with disk.explained("convert the model"), disk.StagedFile(target.parent) as staged:
        writer = gguf.GGUFWriter(staged.path, "llama")
        _describe_model(writer, config)
        _describe_tokenizer(writer, config, tokenizer, tokenizer_config["chat_template"])
        try:
            tensors = deserialize((folder / WEIGHTS_FILE).read_bytes())  # type: ignore[no-untyped-call]
            _add_tensors(writer, config, tensors, watch)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        except (SafetensorError, gguf.QuantError, KeyError) as error:
            raise BadInput(f"{folder / WEIGHTS_FILE} cannot be converted: {error}.", "Download it again.") from None
        finally:
            writer.close()
        staged.publish(target.name)


def _descriptions(folder: Path) -> list[Any]:
    return [json.loads((folder / name).read_bytes()) for name in DESCRIPTION_FILES]


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], chat_template: str
) -> None:
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat_template)


def _add_tensors(
    writer: gguf.GGUFWriter, config: dict[str, Any], tensors: list[tuple[str, Any]], watch: Watcher
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q": config["num_attention_heads"], "k": config["num_key_value_heads"]}
    for done, (name, stored) in enumerate(sorted(tensors, key=lambda pair: pair[0])):
        watch(Progress("Converting the model for llama.cpp", done, len(tensors)))
        values = _floats(stored)
        if rotated := re.search(r"\.([qk])_proj\.", name):
            # Transformers rotates the two halves of a head against each other, and llama.cpp rotates neighbours.
            values = values.reshape(heads[rotated[1]], 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        stem, _, suffix = name.rpartition(".")
        writer.add_tensor(f"{names[stem]}.{suffix}", gguf.quantize(values, kind), raw_dtype=kind)


def _floats(stored: dict[str, Any]) -> NDArray[np.float32]:
    if stored["dtype"] == "BF16":  # NumPy has no such type. It is the upper half of a 32-bit float.
        values = (np.frombuffer(stored["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
    else:
        values = np.frombuffer(stored["data"], {"F16": "<f2", "F32": "<f4"}[stored["dtype"]]).astype(np.float32)
    return values.reshape(stored["shape"])
