"""Tiny, randomly initialised models of the real library classes, saved as a hub model is."""

import string
from pathlib import Path

import torch

WORDS = ["the", "and", "is", "you", "wetter", "morgen", "und", "der", "die", "regen"]
MBART_LARGE = {
    "d_model": 1024,
    "encoder_layers": 12,
    "decoder_layers": 12,
    "encoder_attention_heads": 16,
    "decoder_attention_heads": 16,
    "encoder_ffn_dim": 4096,
    "decoder_ffn_dim": 4096,
}


def language_model(folder: Path, family: str = "mbart", weights: bool = True, **sizes) -> Path:
    """An "mbart", "mbart50", "t5" or "mt5" (with its own output layer), for lower-case Latin."""
    import transformers as hf

    pieces = [(piece, -8.0) for piece in "▁" + string.ascii_lowercase]
    pieces += [(f"▁{word}", -3.0) for word in WORDS]
    if family.startswith("mbart"):
        specials = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")]
        if family == "mbart":
            tokenizer = hf.MBartTokenizer(vocab=specials + pieces)
        else:
            tokenizer = hf.MBart50Tokenizer(vocab=[specials[i] for i in (3, 0, 2)] + pieces)
        tiny = {key: 32 if "dim" in key or key == "d_model" else 2 for key in MBART_LARGE}
        config = hf.MBartConfig(scale_embedding=True, **tiny | {"init_std": 0.1} | sizes)
    else:
        specials = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>")]
        tokenizer = hf.T5Tokenizer(vocab=specials + pieces, extra_ids=0)
        tiny = {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 2, "num_heads": 2}
        config = hf.AutoConfig.for_model(family, **tiny | sizes)
    config.vocab_size = len(tokenizer)
    tokenizer.save_pretrained(folder)
    config.save_pretrained(folder)
    if weights:
        torch.manual_seed(0)
        model = hf.AutoModelForSeq2SeqLM.from_config(config)
        if family == "mt5":
            model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) / 4)
        model.save_pretrained(folder)
    return folder


def diffusion_pipeline(folder: Path, decoder_bias: float | None = None) -> Path:
    """A text-to-image Stable Diffusion. A `decoder_bias` of -100 or NaN spoils its pictures."""
    import diffusers
    import transformers as hf

    torch.manual_seed(0)
    blocks = {"block_out_channels": (8, 8), "layers_per_block": 1, "norm_num_groups": 2}
    unet = diffusers.UNet2DConditionModel(
        sample_size=16,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=8,
        attention_head_dim=2,
        **blocks,
    )
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        mid_block_add_attention=False,
        **blocks,
    )
    if decoder_bias is not None:
        vae.decoder.conv_out.bias.data.fill_(decoder_bias)
    characters = string.ascii_lowercase + ",-"
    tokens = ["<|startoftext|>", "<|endoftext|>", *characters, *(f"{c}</w>" for c in characters)]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    tokenizer = hf.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=192)
    text = hf.CLIPTextConfig(
        vocab_size=len(tokens),
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=192,
        bos_token_id=0,
        eos_token_id=1,
    )
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    diffusers.StableDiffusionPipeline(
        vae, hf.CLIPTextModel(text), tokenizer, unet, scheduler, None, None, None, False
    ).save_pretrained(folder)
    return folder
