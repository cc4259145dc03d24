"""Straighten pictures, turn away what is not a frontal chest, and run the networks on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from models.imaging.geometry import MIRROR, UPRIGHT, Pose
from models.imaging.pixels import Pixels, to_png
from models.inference.analysis import Analysis
from models.inference.gate import Gate
from models.inference.networks import Networks
from models.inference.outputs import IdentityOutput
from models.inference.picture import Picture

# The likeliest pose alone would turn or mirror about one bedside film in a hundred.
SURE_OF_POSE = 0.99
BEYOND_DOUBT = 0.999


@dataclass(frozen=True, eq=False)
class Straightened:
    pixels: Pixels
    pose: Pose
    identity: IdentityOutput


def straighten(networks: Networks, pictures: Sequence[Picture]) -> list[Straightened]:
    identities = networks.identify([picture.pixels for picture in pictures])
    poses = [identity.pose(SURE_OF_POSE) for identity in identities]
    upright = [pose.undo(picture.pixels) for pose, picture in zip(poses, pictures, strict=True)]
    again = iter(networks.identify([pixels for pixels, pose in zip(upright, poses, strict=True) if pose != UPRIGHT]))
    identities = [each if pose == UPRIGHT else next(again) for each, pose in zip(identities, poses, strict=True)]
    return list(map(Straightened, upright, poses, identities))


@dataclass(frozen=True)
class Analyser:
    networks: Networks
    gate: Gate

    @property
    def batch(self) -> int:
        """How many pictures are best given at once."""
        return self.networks.batch

    def analyse(self, pictures: Sequence[Picture], gated: bool = True) -> list[Analysis | str]:
        """For each picture its analysis, or the reason why it is not a frontal chest. They run as one batch."""
        films = straighten(self.networks, pictures)
        refusals = [self.gate.refusal(film.identity) if gated else None for film in films]
        frontal = [film for film, refusal in zip(films, refusals, strict=True) if not refusal]
        detections = dict(zip(frontal, self.networks.detect([film.pixels for film in frontal]), strict=True))
        visuals = dict(zip(frontal, self.networks.embed([film.pixels for film in frontal]), strict=True))
        doubtful = [film for film in frontal if film.pose.mirrored or film.identity.upright < BEYOND_DOUBT]
        reflections = self.networks.identify([MIRROR.apply(film.pixels) for film in doubtful])
        reflected = {film: identity.vector for film, identity in zip(doubtful, reflections, strict=True)}
        return [
            refusal
            or Analysis(
                versions=self.networks.manifest.versions,
                png=to_png(film.pixels),
                crop=picture.crop,
                pose=film.pose,
                identity=film.identity,
                reflection=reflected.get(film),
                distance=self.gate.distance(film.identity.features),
                detections=detections[film],
                visual=visuals[film],
                marks=picture.marks,
            )
            for picture, film, refusal in zip(pictures, films, refusals, strict=True)
        ]

    def update(self, old: Analysis) -> Analysis:
        """Run only the networks that have changed. A film that was let in once is not put to the gate again."""
        was, now, networks = old.versions, self.networks.manifest.versions, self.networks
        if (was.identity, was.gate) != (now.identity, now.gate):
            # These decide which way up the others see it. The copy is lossless, so it is the very picture of before.
            (new,) = self.analyse([Picture(old.pose.apply(old.pixels), old.crop, old.marks)], gated=False)
            assert isinstance(new, Analysis)
            return new
        detections = old.detections if was.findings == now.findings else networks.detect([old.pixels])[0]
        visual = old.visual if was.visual == now.visual else networks.embed([old.pixels])[0]
        return replace(old, versions=now, detections=detections, visual=visual)
