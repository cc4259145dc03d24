"""All that is kept of a film's pixels: a small upright copy, and the networks' outputs for it."""

import json
from dataclasses import astuple, dataclass
from functools import cached_property
from io import BytesIO
from typing import Self

import numpy as np

from models.artifacts.marks import Mark
from models.imaging.geometry import Box, Pose
from models.imaging.pixels import Pixels, from_file
from models.inference.outputs import Detections, IdentityOutput, VisualEmbedding
from models.numeric import Floats

SEMANTIC_SHARE = 0.75
"""Semantic vectors scatter a third as much as visual ones, so with this share of a likeness they count as much."""


@dataclass(frozen=True, eq=False)
class Analysis:
    png: bytes
    crop: Box
    pose: Pose
    """How the stored image lay before it was put right."""
    identity: IdentityOutput
    reflection: Floats | None
    """The identity vector of the mirror image, where there is doubt about which way round the film should be."""
    distance: float
    """How unusual the picture is: the gate's distance."""
    detections: Detections
    visual: VisualEmbedding
    marks: tuple[Mark, ...] = ()
    """Lines and stripes on the full image."""

    @cached_property
    def pixels(self) -> Pixels:
        return from_file(self.png)

    @property
    def vectors(self) -> Floats:
        """The identity vector, then the reflection's if there is one."""
        return np.stack([self.identity.vector] + ([] if self.reflection is None else [self.reflection]))

    @property
    def retrieval_vector(self) -> Floats:
        """The unit vector by which similar cases are searched for: what the film shows, then how it looks."""
        semantic, visual = self.detections.semantic, self.visual.vector
        return np.concatenate([SEMANTIC_SHARE**0.5 * semantic, (1 - SEMANTIC_SHARE) ** 0.5 * visual])

    def stored_box(self, box: Box) -> Box:
        """Where a box on the upright copy lies on the image as it is stored."""
        return self.pose.place(box).within(self.crop)

    def upright_box(self, box: Box) -> Box | None:
        """The inverse of `stored_box`, cut to the copy. None for a box that lies wholly in the trimmed border."""
        inside = Box(*np.clip(box.inside(self.crop), 0, 1).tolist())
        return self.pose.unplace(inside) if inside.left < inside.right and inside.top < inside.bottom else None

    def to_bytes(self) -> bytes:
        """A line of JSON, the arrays one after another in NumPy's format, then the PNG."""
        out = BytesIO()
        out.write(json.dumps([self.crop, astuple(self.pose), self.distance, self.marks]).encode() + b"\n")
        identity = self.vectors, self.identity.traits, self.identity.features
        for array in (*identity, *vars(self.visual).values(), *vars(self.detections).values()):
            np.save(out, array)
        return out.getvalue() + self.png

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        source = BytesIO(content)
        crop, pose, distance, marks = json.loads(source.readline())
        vectors, traits, features, visual, regions, *detections = (np.load(source) for _ in range(10))
        identity, reflection = IdentityOutput(vectors[0], traits, features), vectors[1] if len(vectors) > 1 else None
        seen = Detections(*detections), VisualEmbedding(visual, regions), tuple(Mark(*each) for each in marks)
        return cls(source.read(), Box(*crop), Pose(*pose), identity, reflection, distance, *seen)
