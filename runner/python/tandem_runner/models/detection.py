"""Adjusts torchvision's detectors so that they find objects, and the same objects every time.

Detectors sort, threshold and suppress by score. With initial weights all scores are nearly equal,
so a detector finds nothing, or whatever rounding favours.
"""

from __future__ import annotations

import importlib
import re
from typing import Any

import torch
from torch.nn import functional

from tandem_runner.models import weights
from tandem_runner.models.model import BuildRequest, Shape

_OBJECTS = 4
_KEYPOINTS = 17
# The RMS to give each prediction layer's output. It is enough to spread scores without saturating
# them, and to move boxes without throwing them off the image.
_OUTPUT_SIZES = {
    r"cls_score|classification_head\.module_list\.\d+(\.1)?": 1.5,
    r"cls_logits|bbox_ctrness|mask_fcn_logits|kps_score_lowres|bbox_reg": 1.0,
    r"bbox_pred|regression_head\.module_list\.\d+(\.1)?": 0.1,
}
# With the default counts, the heads take seconds on a CPU however small the image is.
_CPU_PROPOSALS = 100
_CPU_TRAINING_SAMPLES = 32
_CPU_DETECTIONS = 10


def default_shape(name: str, request: BuildRequest) -> Shape:
    if side := re.search(r"300|320", name):
        return (3, int(side[0]), int(side[0]))
    return (3, 128, 160) if request.on_cpu else (3, 800, 1216)


class _FixedSampler:
    """Picks as many positives and negatives as torchvision's sampler does, but not at random."""

    def __init__(self, count: int, positive_fraction: float, spread: bool) -> None:
        self._count, self._max_positives = count, int(count * positive_fraction)
        self._spread = spread

    def _pick(self, eligible: torch.Tensor, most: int | torch.Tensor) -> torch.Tensor:
        rank = eligible.cumsum(0) - 1
        step = (eligible.sum() // most).clamp(min=1) if self._spread else 1
        return eligible & (rank % step == 0) & (rank < most * step)

    def __call__(self, labels: list[torch.Tensor]) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        positives = [self._pick(image >= 1, self._max_positives) for image in labels]
        negatives = [
            self._pick(image == 0, self._count - picked.sum())
            for image, picked in zip(labels, positives)
        ]
        return positives, negatives


class _WithTargets(torch.nn.Module):
    """Holds the targets as integer buffers.

    As inputs, they would be cast and varied until invalid.
    """

    boxes: torch.Tensor
    labels: torch.Tensor
    masks: torch.Tensor | None
    keypoints: torch.Tensor | None

    def __init__(self, name: str, detector: torch.nn.Module, shape: Shape) -> None:
        super().__init__()
        self.detector = detector
        batch_size, _, height, width = shape
        half = torch.tensor([width, height]) / 2
        corners = (torch.rand(batch_size, _OBJECTS, 2) * half).long()
        sizes = ((0.4 + 0.6 * torch.rand(batch_size, _OBJECTS, 2)) * half).ceil().long()
        self.register_buffer("boxes", torch.cat([corners, corners + sizes], -1))
        classes = 2 if name.startswith("keypointrcnn") else 91
        self.register_buffer("labels", torch.randint(1, classes, (batch_size, _OBJECTS)))
        masks = keypoints = None
        if name.startswith("maskrcnn"):
            pixels = torch.stack(
                torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), -1
            )
            centres, radii = (corners + sizes / 2)[:, :, None, None], sizes[:, :, None, None] / 2
            masks = (((pixels - centres) / radii).square().sum(-1) < 1).to(torch.uint8)
        if name.startswith("keypointrcnn"):
            offsets = torch.rand(batch_size, _OBJECTS, _KEYPOINTS, 2) * sizes[:, :, None]
            # The third number says that the point is visible.
            keypoints = functional.pad(corners[:, :, None] + offsets.long(), (0, 1), value=1)
        self.register_buffer("masks", masks)
        self.register_buffer("keypoints", keypoints)

    def forward(self, images: list[torch.Tensor]) -> Any:
        dtype = torch.promote_types(images[0].dtype, torch.float32)
        fields = {"boxes": self.boxes.to(dtype), "labels": self.labels}
        if self.masks is not None:
            fields["masks"] = self.masks
        if self.keypoints is not None:
            fields["keypoints"] = self.keypoints.float()
        targets = [{key: rows[i] for key, rows in fields.items()} for i in range(len(images))]
        return self.detector(images, targets)


def _make_images(shape: Shape) -> list[torch.Tensor]:
    """Returns images with patches of colour, since all regions of plain noise score alike."""
    patches = functional.interpolate(torch.rand(*shape[:2], 6, 6), shape[2:])
    return [image.clone() for image in 0.8 * patches + 0.2 * torch.rand(shape)]


def _freeze_batch_norms(backbone: torch.nn.Module) -> None:
    """Freezes batch norms, as torchvision does for a trained backbone, the usual case."""
    frozen = importlib.import_module("torchvision.ops").FrozenBatchNorm2d
    for parent in list(backbone.modules()):
        for name, layer in list(parent.named_children()):
            if isinstance(layer, torch.nn.BatchNorm2d):
                setattr(parent, name, frozen(layer.num_features))


def _configure(detector: Any, shape: Shape, request: BuildRequest) -> None:
    transform = detector.transform
    if transform.fixed_size is None:
        # Otherwise the transform would scale every image to 800 pixels.
        transform.min_size, transform.max_size = (min(shape[2:]),), max(shape[2:])
    # The transform picks a size at random, even from a list of one.
    transform.torch_choice = min
    heads = getattr(detector, "roi_heads", detector)
    if request.pretrained:
        # A trained detector finds nothing in these images, which would leave its heads idle.
        heads.score_thresh = 0.0
    if request.on_cpu:
        heads.detections_per_img = _CPU_DETECTIONS
    if heads is detector:
        return
    anchors, regions = detector.rpn.fg_bg_sampler, heads.fg_bg_sampler
    if request.on_cpu:
        detector.rpn._post_nms_top_n = dict.fromkeys(("training", "testing"), _CPU_PROPOSALS)
        regions.batch_size_per_image = _CPU_TRAINING_SAMPLES
    # Anchors are sorted by position, so their sample can be spread out. Regions are sorted by
    # score, which rounding can change, so only the top regions are a stable choice.
    for owner, sampler, spread in ((detector.rpn, anchors, True), (heads, regions, False)):
        owner.fg_bg_sampler = _FixedSampler(
            sampler.batch_size_per_image, sampler.positive_fraction, spread
        )


def prepare(
    name: str, detector: Any, shape: Shape, request: BuildRequest
) -> tuple[torch.nn.Module, list[torch.Tensor]]:
    """Returns the module to call, and a batch of images. `shape` is NxCxHxW."""
    if not (request.pretrained or name.startswith("ssd") or name.endswith("_v2")):
        _freeze_batch_norms(detector.backbone)
    _configure(detector, shape, request)
    images = _make_images(shape)
    output_sizes = {
        path: size
        for path, layer in detector.named_modules()
        for pattern, size in _OUTPUT_SIZES.items()
        if re.search(rf"\.({pattern})$", path) and hasattr(layer, "weight")
    }
    weights.fit(detector.eval(), (images[:1],), request, output_sizes)
    if request.mode == "training":
        # Put the root in eval mode too, or `set_training` would treat the detector as frozen.
        return _WithTargets(name, detector, shape).eval(), images
    return detector, images
