"""Small random language models of many architectures, made here, with a tokenizer of whole words."""

WORDS = """<unk> <s> </s> a When John and Mary went to the store , gave bag Paris is in France user assistant system :
yes no good bad The cat dog sat on mat ."""
TEMPLATE = "{% for turn in messages %}{{ turn.role }} : {{ turn.content }} . {% endfor %}assistant :"
_SMALL = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 4}
_GATED = {"intermediate_size": 48, "num_key_value_heads": 2}
_WINDOWED = _GATED | {"sliding_window": 4, "head_dim": 16}
ARCHITECTURES = {
    "gpt2": {},
    "llama": _GATED,
    "qwen3": _GATED | {"head_dim": 16},
    "gpt_neox": {"intermediate_size": 48},
    "gptj": {"rotary_dim": 4},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.2},
    "phi": {"intermediate_size": 48},
    "olmo2": _GATED,
    "mixtral": _GATED | {"num_local_experts": 4},
    "mistral": _WINDOWED,
    "gemma2": _WINDOWED | {"final_logit_softcapping": 2.0, "attn_logit_softcapping": 1.0, "query_pre_attn_scalar": 16},
    "gemma3_text": _WINDOWED | {"query_pre_attn_scalar": 16},
    "granite": _GATED | {"logits_scaling": 4.0, "residual_multiplier": 0.5},
    "gpt_bigcode": {},
    "bloom": {},
    "falcon": {},
    "lfm2": _GATED | {"layer_types": ["conv", "full_attention"] * 2, "block_multiple_of": 8},
}


def tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS.split())}, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    special = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
    return PreTrainedTokenizerFast(tokenizer_object=words, chat_template=TEMPLATE, **special)


def network(architecture="llama", **changes):
    """Its weights are large enough for every patch to matter."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    tokens = {"vocab_size": len(WORDS.split()), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    settings = _SMALL | tokens | {"initializer_range": 0.2} | ARCHITECTURES.get(architecture, {}) | changes
    config = AutoConfig.for_model(architecture, **settings)
    with torch.device("meta"):
        assert AutoModelForCausalLM.from_config(config).num_parameters() < 2e7
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager")


def any_network(architecture):
    """With the usual names of sizes, which do not make every architecture small, or one that runs."""
    import torch

    sizes = {"intermediate_size": 48, "num_key_value_heads": 4, "moe_intermediate_size": 16}
    made = network(architecture, **({} if architecture in ARCHITECTURES else sizes))
    with torch.no_grad():
        made(torch.tensor([[3, 4, 5]]), use_cache=False)
    return made


def tiny(architecture="llama", device="cpu", **changes):
    from carnet.features.analyze.loaded import Loaded

    return Loaded(network(architecture, **changes).to(device), tokenizer(), f"tiny-{architecture}")


def save(folder, architecture="llama", **changes):
    network(architecture, **changes).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder
