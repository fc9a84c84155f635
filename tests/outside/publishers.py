"""Public models as timm and transformers run them, and tiny ones that those libraries save."""

import math
from functools import partial

import timm
import torch
import transformers
from PIL import Image
from timm.models._hub import save_for_hf

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

NORMALIZATION = {"mean": [0.45, 0.5, 0.4], "std": [0.3, 0.25, 0.2]}


def read_images(paths, channels):
    return [Image.open(path).convert("RGB" if channels == 3 else "L") for path in paths]


def run_timm(model, paths, size=None):
    """Returns the pixels that timm makes of the files, and its features for them."""
    source = model.replace("hf:", "hf-hub:") if model.startswith("hf:") else f"local-dir:{model}"
    network = timm.create_model(source, pretrained=True, num_classes=0)
    config = timm.data.resolve_model_data_config(network)
    channels = config["input_size"][0]
    if size is not None:
        config["input_size"] = (channels, size, size)
        if hasattr(network, "set_input_size"):
            network.set_input_size(img_size=(size, size))
    prepare = timm.data.create_transform(**config)
    pixels = torch.stack([prepare(image) for image in read_images(paths, channels)])
    with torch.no_grad():
        return pixels.numpy(), network.eval()(pixels).numpy()


def resized(processor, size):
    """Returns the processor's arguments for another image size, with the same crop ratio."""
    square = {"height": size, "width": size}
    if processor.do_center_crop:
        edge = processor.size["shortest_edge"] * size // processor.crop_size["height"]
        return {"size": {"shortest_edge": edge}, "crop_size": square}
    return {"size": {"shortest_edge": size} if hasattr(processor, "crop_pct") else square}


def run_transformers(model, paths, size=None):
    """Returns the pixels that transformers makes of the files, and its features for them."""
    source = model.removeprefix("hf:")
    # We follow Pillow, and the torchvision processors round some pixels differently. DINOv3 has
    # only one processor, which resizes floats and so rounds nothing.
    processor = transformers.AutoImageProcessor.from_pretrained(source, backend="pil")
    arguments = {} if size is None else resized(processor, size)
    pixels = processor(read_images(paths, 3), return_tensors="pt", **arguments)["pixel_values"]
    network = transformers.AutoModel.from_pretrained(source).eval()
    kind = network.config.model_type
    if kind == "clip":
        network = network.vision_model
    if kind == "vit_mae":
        network.config.mask_ratio = 0.0  # it would hide most patches, even in evaluation
    must_ask = kind in ("vit", "vit_mae", "clip", "clip_vision_model")
    with torch.no_grad():
        output = network(pixels, **({"interpolate_pos_encoding": True} if must_ask else {}))
    # ViT's pooler is a further layer that was never trained, and MAE has none.
    features = output.last_hidden_state[:, 0] if kind.startswith("vit") else output.pooler_output
    return pixels.numpy(), features.flatten(1).numpy()


def randomize(network):
    """Redraws every tensor, since one that keeps its initial 0 or 1 would hide a mistake."""
    torch.manual_seed(0)
    for name, tensor in network.state_dict().items():
        if not tensor.is_floating_point():
            continue
        if any(word in name for word in ("token", "pos_embed", "position_", "class_embedding")):
            tensor.normal_(0, 0.5)
        elif tensor.ndim > 1:
            tensor.normal_(0, 1 / math.sqrt(tensor[0].numel()))
        elif name.endswith(("bias", "running_mean")):
            tensor.normal_(0, 0.2)
        else:
            tensor.uniform_(0.5, 1.5)
        # With faint embeddings, the first norm's epsilon shows in the features.
        if any(word in name for word in ("embed", "_token")) and "norm" not in name:
            tensor.mul_(1 if "embedder" in name else 0.02)
    return network


def save_timm(folder, name, *, size=32, preprocessing=None, **arguments):
    if name.startswith("vit"):
        tiny = {"img_size": size, "patch_size": 8, "embed_dim": 48, "depth": 2, "num_heads": 3}
        arguments = tiny | arguments
    channels = arguments.get("in_chans", 3)
    data = {key: values[:channels] for key, values in NORMALIZATION.items()}
    data |= {"input_size": (channels, size, size), "crop_pct": 0.8} | (preprocessing or {})
    network = randomize(timm.create_model(name, num_classes=5, **arguments))
    save_for_hf(network, folder, safe_serialization=True, data_config=data)


def save_transformers(folder, name, processor, *, shard_size="1GB", **arguments):
    build = getattr(transformers, name)
    network = randomize(build(build.config_class(**arguments)))
    network.save_pretrained(folder, max_shard_size=shard_size)
    kind, settings = processor
    normalization = {f"image_{key}": values for key, values in NORMALIZATION.items()}
    getattr(transformers, kind)(**settings, **normalization).save_pretrained(folder)


SQUARE = {"height": 32, "width": 32}
STRETCH = ("ViTImageProcessorPil", {"size": SQUARE})
CROP = ("BitImageProcessorPil", {"size": {"shortest_edge": 40}, "crop_size": SQUARE})
CLIP_CROP = ("CLIPImageProcessorPil", {"size": {"shortest_edge": 32}, "crop_size": SQUARE})
CROP_PCT = ("ConvNextImageProcessorPil", {"size": {"shortest_edge": 64}, "crop_pct": 0.875})
FLOAT_STRETCH = ("DINOv3ViTImageProcessor", {"size": SQUARE})

LAYERS = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 3}
DINOV2 = LAYERS | {"image_size": 32, "patch_size": 8}
VIT = DINOV2 | {"intermediate_size": 80}
DECODER = {f"decoder_{key}": value for key, value in (LAYERS | {"intermediate_size": 8}).items()}
TEXT = LAYERS | {"intermediate_size": 8, "vocab_size": 4, "bos_token_id": 0, "eos_token_id": 1}
STAGES = {"depths": [1, 1, 2, 1], "dims": [8, 16, 32, 64]}


def from_timm(name, **arguments):
    return run_timm, partial(save_timm, name=name, **arguments)


def from_transformers(name, processor, **arguments):
    return run_transformers, partial(save_transformers, name=name, processor=processor, **arguments)


def resnet(name, layer_type, depths, width):
    expansion = 4 if layer_type == "bottleneck" else 1
    widths = [width * expansion * 2**stage for stage in range(4)]
    sizes = {"embedding_size": width, "hidden_sizes": widths, "depths": depths}
    return from_transformers(name, CROP_PCT, layer_type=layer_type, **sizes)


# For each family, the function that runs its models, and one that saves a tiny model in a folder.
FAMILIES = {
    "timm-vit": from_timm("vit_tiny_patch16_224"),
    "timm-vit-mean": from_timm(
        "vit_tiny_patch16_224", global_pool="avg", preprocessing={"crop_mode": "squash"}
    ),
    "timm-vit-grey": from_timm("vit_tiny_patch16_224", in_chans=1),
    "timm-dinov2": from_timm("vit_small_patch14_dinov2", preprocessing={"crop_pct": 1.0}),
    "timm-dinov2-registers-swiglu": from_timm("vit_giant_patch14_reg4_dinov2"),
    "timm-clip": from_timm("vit_base_patch16_clip_224"),
    "timm-clip-quickgelu": from_timm("vit_base_patch16_clip_quickgelu_224"),
    "timm-dinov3": from_timm("vit_small_patch16_dinov3"),
    "timm-dinov3-swiglu": from_timm("vit_small_plus_patch16_dinov3_qkvb", global_pool="token"),
    "timm-convnext": from_timm("convnext_tiny", size=64, **STAGES),
    "timm-convnext-atto": from_timm("convnext_atto", size=64, **STAGES),
    "timm-convnextv2": from_timm("convnextv2_atto", size=64, **STAGES),
    "vit": from_transformers("ViTForImageClassification", STRETCH, **VIT),
    "vit-sharded": from_transformers("ViTModel", STRETCH, shard_size="40KB", qkv_bias=False, **VIT),
    "mae": from_transformers("ViTMAEForPreTraining", STRETCH, **VIT, **DECODER),
    "dinov2": from_transformers("Dinov2Model", CROP, **DINOV2),
    "dinov2-swiglu": from_transformers("Dinov2Model", CROP, use_swiglu_ffn=True, **DINOV2),
    "dinov2-registers": from_transformers("Dinov2WithRegistersModel", CROP, **DINOV2),
    "dinov3": from_transformers("DINOv3ViTModel", FLOAT_STRETCH, num_register_tokens=4, **VIT),
    "dinov3-swiglu": from_transformers(
        "DINOv3ViTModel",
        FLOAT_STRETCH,
        num_register_tokens=4,
        use_gated_mlp=True,
        hidden_act="silu",
        **VIT,
    ),
    "clip": from_transformers("CLIPModel", CLIP_CROP, vision_config=VIT, text_config=TEXT),
    "clip-tower": from_transformers("CLIPVisionModel", CLIP_CROP, hidden_act="gelu", **VIT),
    "resnet-basic": resnet("ResNetModel", "basic", [2, 2, 2, 2], width=64),
    "resnet-bottleneck": resnet(
        "ResNetForImageClassification", "bottleneck", [3, 4, 6, 3], width=8
    ),
    "convnext": from_transformers(
        "ConvNextForImageClassification",
        CROP_PCT,
        depths=STAGES["depths"],
        hidden_sizes=STAGES["dims"],
    ),
}
