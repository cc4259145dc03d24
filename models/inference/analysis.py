"""All that is kept of a film's pixels: a small upright copy, and the networks' outputs for it."""

import json
from dataclasses import dataclass, fields
from functools import cached_property
from io import BytesIO
from typing import Any, Self

import numpy as np

from models.artifacts.marks import Mark
from models.imaging.geometry import Box, Pose
from models.imaging.pixels import Pixels, from_file
from models.inference.manifest import POSES, UNSTATED_TRAITS, Versions
from models.inference.outputs import Detections, IdentityOutput, VisualEmbedding
from models.numeric import Floats

SEMANTIC_SHARE = 0.75
"""Semantic vectors scatter a third as much as visual ones, so with this share they count as much."""


OUTPUT_TYPES = {"identity": IdentityOutput, "detections": Detections, "visual": VisualEmbedding}


@dataclass(frozen=True, eq=False)
class Analysis:
    versions: Versions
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
    def anatomy(self) -> Pixels:
        return self.detections.anatomy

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
        """A NumPy .npz file: each array under a name such as `identity.vector`, and the other fields as JSON."""
        own = vars(self) | {"versions": self.versions._asdict(), "pose": vars(self.pose)}
        arrays: dict[str, Any] = {"png": np.frombuffer(self.png, np.uint8)}
        arrays |= {} if self.reflection is None else {"reflection": self.reflection}
        values = {name: own[name] for name in ("versions", "crop", "pose", "distance", "marks")}
        for output in OUTPUT_TYPES:
            for name, value in vars(own[output]).items():
                (arrays if isinstance(value, np.ndarray) else values)[f"{output}.{name}"] = value
        np.savez(out := BytesIO(), allow_pickle=False, values=json.dumps(values).encode(), **arrays)
        return out.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, versions: str) -> Self:
        """`versions` is for an analysis that 0.1.0 stored, which does not hold its own."""
        if content.startswith(b"["):
            return cls._from_first_format(BytesIO(content), Versions.parse(versions))
        stored = dict(np.load(BytesIO(content)))
        stored |= json.loads(stored["values"].item())
        outputs: dict[str, Any] = {
            output: kind(**{field.name: stored[f"{output}.{field.name}"] for field in fields(kind)})
            for output, kind in OUTPUT_TYPES.items()
        }
        return cls(
            *(Versions(**stored["versions"]), stored["png"].tobytes(), Box(*stored["crop"]), Pose(**stored["pose"])),
            reflection=stored.get("reflection"),
            distance=stored["distance"],
            marks=tuple(Mark(*each) for each in stored["marks"]),
            **outputs,
        )

    @classmethod
    def _from_first_format(cls, source: BytesIO, versions: Versions) -> Self:
        """A line of JSON, ten arrays and the PNG. These are not migrated, since they are most of a store's bytes."""
        crop, pose, distance, marks = json.loads(source.readline())
        (vector, *reflected), traits, features, visual, regions, *detections = (np.load(source) for _ in range(10))
        traits = np.resize(traits, len(UNSTATED_TRAITS.names) + POSES)  # the format did not fix their number
        identity, reflection = IdentityOutput.of(vector, traits, features, UNSTATED_TRAITS), next(iter(reflected), None)
        rest = Detections(*detections), VisualEmbedding(visual, regions), tuple(Mark(*each) for each in marks)
        return cls(versions, source.read(), Box(*crop), Pose(*pose), identity, reflection, distance, *rest)
