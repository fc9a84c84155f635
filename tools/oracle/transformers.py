"""MAE, MoCo v3 and DINO on timm's Vision Transformer, as their papers describe them.

Parameters have the names that our checkpoints give them. The tests hand these models our random
draws, and the benchmarks let them make their own.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional


def vit(
    size: int, patch: int, width: int, depth: int, heads: int, **more: object
) -> VisionTransformer:
    return VisionTransformer(
        size,
        patch,
        num_classes=0,
        embed_dim=width,
        depth=depth,
        num_heads=heads,
        dynamic_img_size=True,
        **more,
    )


def sine_cosine_table(side: int, width: int, *, columns_first: bool) -> Tensor:
    """[1, 1 + side * side, width], with zeros for the class token."""
    frequencies = 1e4 ** -(torch.arange(width // 4, dtype=torch.float64) / (width // 4))
    rows, columns = torch.cartesian_prod(torch.arange(side), torch.arange(side)).T
    axes = (columns, rows) if columns_first else (rows, columns)
    angles = [axis[:, None] * frequencies for axis in axes]
    table = torch.cat([wave(angle) for angle in angles for wave in (torch.sin, torch.cos)], 1)
    return functional.pad(table, (0, 0, 1, 0))[None].to(torch.get_default_dtype())


def draw_xavier_weights(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
            nn.init.xavier_uniform_(layer.weight.data.flatten(1))
            nn.init.zeros_(layer.bias)


def fix_positions(backbone: VisionTransformer, *, columns_first: bool) -> None:
    side, width = backbone.patch_embed.grid_size[0], backbone.embed_dim
    backbone.pos_embed.data = sine_cosine_table(side, width, columns_first=columns_first)
    backbone.pos_embed.requires_grad_(False)


class Mae(nn.Module):
    def __init__(self, backbone: VisionTransformer, width: int, depth: int, heads: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.patch = backbone.patch_embed.patch_size[0]
        self.decoder: Any = nn.Module()
        self.decoder.embed = nn.Linear(backbone.embed_dim, width)
        self.decoder.mask_token = nn.Parameter(torch.randn(width) * 0.02)
        norm = partial(nn.LayerNorm, eps=1e-6)
        blocks = [Block(width, heads, qkv_bias=True, norm_layer=norm) for _ in range(depth)]
        self.decoder.blocks = nn.Sequential(*blocks)
        self.decoder.norm = norm(width)
        self.decoder.pred = nn.Linear(width, 3 * self.patch**2)
        side = backbone.patch_embed.grid_size[0]
        self.positions = sine_cosine_table(side, width, columns_first=True)
        draw_xavier_weights(self)
        fix_positions(backbone, columns_first=True)

    def forward(self, views: Sequence[Tensor], visible: Tensor | None = None) -> Tensor:
        """`visible` is [images, count]: the numbers of the patches that the encoder sees."""
        images, patch, backbone = views[0], self.patch, self.backbone
        pixels = images.unfold(2, patch, patch).unfold(3, patch, patch)
        pixels = pixels.permute(0, 2, 3, 4, 5, 1).flatten(3).flatten(1, 2)
        count, patches, _ = pixels.shape
        if visible is None:
            visible = torch.rand(count, patches).argsort(1)[:, : patches // 4]
        rows = torch.arange(count)[:, None]
        places = functional.pad(visible + 1, (1, 0))

        tokens = backbone._pos_embed(backbone.patch_embed(images))[rows, places]
        encoded = self.decoder.embed(backbone.norm(backbone.blocks(tokens)))
        whole = self.decoder.mask_token.repeat(count, 1 + patches, 1)
        whole[rows, places] = encoded
        decoded = self.decoder.norm(self.decoder.blocks(whole + self.positions))

        target = (pixels - pixels.mean(2, True)) / (pixels.var(2, keepdim=True) + 1e-6).sqrt()
        is_hidden = torch.ones(count, patches, dtype=torch.bool)
        is_hidden[rows, visible] = False
        errors: Tensor = (self.decoder.pred(decoded)[:, 1:] - target)[is_hidden]
        return errors.square().mean()


class WithTeacher(nn.Module):
    """The teacher is a moving average of the parts that `add_teacher` names."""

    teacher: Any

    def add_teacher(self, *parts: str) -> None:
        teacher = nn.ModuleDict({name: copy.deepcopy(getattr(self, name)) for name in parts})
        self.teacher = teacher.requires_grad_(False)

    def pairs(self) -> Iterator[tuple[Tensor, Tensor]]:
        return ((own, self.get_parameter(name)) for name, own in self.teacher.named_parameters())

    def move_teacher(self, momentum: float) -> None:
        teachers, students = zip(*self.pairs(), strict=True)
        with torch.no_grad():
            torch._foreach_lerp_(list(teachers), list(students), 1 - momentum)


def normalised_head(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()]
    last = nn.Linear(widths[-2], widths[-1], bias=False)
    return nn.Sequential(*layers, last, nn.BatchNorm1d(widths[-1], affine=False))


class MocoV3(WithTeacher):
    TEMPERATURE = 0.2

    def __init__(self, backbone: VisionTransformer, hidden: int, dim: int) -> None:
        super().__init__()
        self.backbone = backbone
        draw_xavier_weights(backbone)
        for block in backbone.blocks:
            for part in block.attn.qkv.weight.data.chunk(3):
                nn.init.xavier_uniform_(part)
        fix_positions(backbone, columns_first=False)
        backbone.patch_embed.requires_grad_(False)
        self.projector = normalised_head(backbone.embed_dim, hidden, hidden, dim)
        self.predictor = normalised_head(dim, hidden, dim)
        self.add_teacher("backbone", "projector")

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        queries = [self.predictor(self.projector(self.backbone(view))) for view in views]
        keys = [self.teacher.projector(self.teacher.backbone(view)) for view in views]
        labels = torch.arange(len(views[0]), device=views[0].device)
        losses = [
            functional.cross_entropy(
                functional.normalize(query) @ functional.normalize(key).T / self.TEMPERATURE, labels
            )
            for query, key in zip(queries, reversed(keys), strict=True)
        ]
        return 2 * self.TEMPERATURE * (losses[0] + losses[1])


class Dino(WithTeacher):
    """With `masks`, it adds iBOT's loss on the patches that they hide."""

    def __init__(self, backbone: VisionTransformer, hidden: int, dim: int, prototypes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.mask_token = nn.Parameter(torch.zeros(backbone.embed_dim))
        self.projector = nn.Sequential(
            nn.Linear(backbone.embed_dim, hidden),
            nn.GELU(),
            nn.Linear(hidden, hidden),
            nn.GELU(),
            nn.Linear(hidden, dim),
        )
        for name, weight in self.projector.named_parameters():
            nn.init.normal_(weight, std=0 if name.endswith("bias") else 0.02)
        self.prototypes = nn.Linear(dim, prototypes, bias=False)
        self.add_teacher("backbone", "projector", "prototypes")
        self.teacher.eval()
        for name in ("center", "patch_center"):
            self.teacher.register_buffer(name, torch.zeros(prototypes))

    @staticmethod
    def scores(network: nn.Module, features: Tensor) -> Tensor:
        embedding = functional.normalize(network.projector(features), dim=-1)
        return embedding @ functional.normalize(network.prototypes.weight).T

    def masked_tokens(self, images: Tensor, hidden: Tensor) -> Tensor:
        patches = self.backbone.patch_embed(images)
        patches = torch.where(hidden.view(*patches.shape[:3], 1), self.mask_token, patches)
        tokens: Tensor = self.backbone.norm(self.backbone.blocks(self.backbone._pos_embed(patches)))
        return tokens

    def forward(
        self, views: Sequence[Tensor], masks: Sequence[tuple[Tensor, Tensor]] = ()
    ) -> Tensor:
        """A mask says which patches are hidden, and lists the tokens that move the centre."""
        teacher = self.teacher
        seen = [teacher.backbone.forward_features(view) for view in views[:2]]
        scores = [self.scores(teacher, tokens[:, 0]) for tokens in seen]
        targets = [((each - teacher.center) / 0.04).softmax(1) for each in scores]
        teacher.center.lerp_(torch.cat(scores).mean(0), 0.1)

        terms, patch_terms, listed_scores = [], [], []
        for index, view in enumerate(views):
            if index < len(masks):
                hidden, listed = masks[index]
                tokens = self.masked_tokens(view, hidden)
                patch_scores = self.scores(teacher, seen[index])
                listed_scores.append(patch_scores[torch.arange(len(view))[:, None], listed])
                wanted = ((patch_scores - teacher.patch_center) / 0.04).softmax(2)
                losses = -(wanted * (self.scores(self, tokens) / 0.1).log_softmax(2)).sum(2)
                shares = hidden.to(losses.dtype) / hidden.sum(1, True).clamp(min=1)
                patch_terms.append((losses[:, -hidden.shape[1] :] * shares).sum(1).mean())
            else:
                tokens = self.backbone.forward_features(view)
            logits = self.scores(self, tokens[:, 0]) / 0.1
            others = [target for number, target in enumerate(targets) if number != index]
            terms += [functional.cross_entropy(logits, target) for target in others]
        if not masks:
            return torch.stack(terms).mean()
        teacher.patch_center.lerp_(torch.cat(listed_scores).mean((0, 1)), 0.1)
        return torch.stack(terms).mean() + torch.stack(patch_terms).mean()


def adamw(
    model: nn.Module, *, spares_vectors: bool = True, **settings: object
) -> torch.optim.AdamW:
    """The first group has the weight decay. Spared biases and norms are in a second."""
    groups: tuple[list[Tensor], list[Tensor]] = ([], [])
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            groups[spares_vectors and weight.ndim == 1 and "token" not in name].append(weight)
    return torch.optim.AdamW(
        [{"params": groups[0]}, {"params": groups[1], "weight_decay": 0}], **settings
    )
