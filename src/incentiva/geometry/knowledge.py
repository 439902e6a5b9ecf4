"""The knowledge set S: all preferences that the agent's replies allow."""

import math

import numpy as np

from incentiva.compilation import Compiled, kernel, linked_late
from incentiva.compilation.arrays import empty
from incentiva.compilation.linalg import (
    add_scaled,
    column_norms,
    copied,
    copy_into,
    copy_rows_into,
    dot,
    multiply,
    transposed,
)
from incentiva.core.contracts import Floats
from incentiva.geometry.body import Body
from incentiva.geometry.cloud import Cloud
from incentiva.geometry.ellipsoid import OuterEllipsoid
from incentiva.primitives.streams import Stream

# Fewer points than this share cannot stand in for the whole cloud.
_FEWEST_SURVIVORS = 0.15
# Every cut is moved out by this share of the radius, so the set never becomes thinner than rounding.
_SLACK = 1e-14
# Room for the few faces a dimension that bind at once. Each one kept slows every step of the walk.
_FACES_PER_DIM, _SPARE_FACES = 6, 16
# A covariance needs several points a dimension. The centroid's error is then a fraction of a deviation.
_POINTS_PER_DIM, _SPARE_POINTS = 10, 40
# Sweeps through all axes after a cut: enough to part the copies that replaced the points cut off.
_SWEEPS = 2
# After a loosening the points must spread into new room, which takes longer.
_MIXES_AFTER_LOOSENING = 2
# A deep cut moves in stages, to this many deviations past the centroid, which leaves about 30% of the points.
_STAGE_DEPTH = 0.5
# Each stage takes a share of the volume, so more dimensions need more. Past this many, the cut is refused.
_STAGES_PER_DIM, _SPARE_STAGES = 20, 60
# A convex body reaches at most d + 1 deviations from its centroid. Twice that allows for the cloud's error.
_REACH_PER_DIM, _SPARE_REACH = 2, 3


class KnowledgeSet(Compiled):
    """A body, a cloud of points in it, and an ellipsoid around it, kept in step.

    Past a number of faces, the one that binds least is forgotten. That only enlarges the set.
    """

    def __init__(self, dim: int, radius: float, rng: Stream, samples: int = 0) -> None:
        self.body = Body(dim, radius, capacity=_FACES_PER_DIM * dim + _SPARE_FACES)
        self.cloud = Cloud(self.body, samples or _POINTS_PER_DIM * dim + _SPARE_POINTS, _SWEEPS, rng)
        self.ellipsoid = OuterEllipsoid(self.body, self.cloud)
        self.ellipsoid_is_fitted = True
        # The cut that `_impose` works on, and its verdict.
        self.normal = np.zeros(dim)
        self.offset = 0.0
        self.is_consistent = True

    def certify(self) -> None:
        """Bring `ellipsoid` up to date. It depends on the faces and the cloud, not on when this is called."""
        if not self.ellipsoid_is_fitted:
            self.ellipsoid.fit()
            self.ellipsoid_is_fitted = True

    def width(self, direction: Floats) -> float:
        """A certified upper bound on max (x - y)·direction over x and y in the set."""
        self.certify()
        in_ball = self.body.radius * math.sqrt(dot(direction, direction))
        return 2 * min(self.ellipsoid.half_width(direction), in_ball)

    def reset(self) -> None:
        self.body.count = 0
        self.cloud.fill_ball()
        self.ellipsoid_is_fitted = False

    def loosen(self, distance: float) -> None:
        """Move every face out, to take back in what a false reply may have cut off."""
        for face in range(self.body.count):
            self.body.offsets[face] += distance
        for _ in range(_MIXES_AFTER_LOOSENING * self.cloud.is_drawn):
            self.cloud.mix()
        self.ellipsoid_is_fitted = False

    def cut(self, direction: Floats, offset: float) -> bool:
        """Keep the x with direction·x ≤ offset. If there are none, change nothing and return False."""
        length = math.sqrt(dot(direction, direction))
        if length == 0:
            return offset >= 0
        self.normal.fill(0.0)
        add_scaled(self.normal, 1 / length, direction)
        self.offset = offset / length + _SLACK * self.body.radius
        # Copies of one cut, as from a batch of equal menus, would crowd out every other face.
        if self.body.has_face(self.normal, self.offset):
            return True
        self._impose()
        return self.is_consistent

    @linked_late
    def _impose(self) -> None:
        body, cloud = self.body, self.cloud
        if not cloud.is_drawn:
            cloud.fill_ball()
        if body.count == len(body.offsets):
            self._forget_a_face()
        centre, frame, points = empty(len(cloud.centre)), copied(cloud.frame), copied(cloud.points)
        copy_into(centre, cloud.centre)
        body.append(self.normal, body.radius)
        self.is_consistent = self._push_face()
        self.ellipsoid_is_fitted = False
        if not self.is_consistent:
            body.count -= 1
            copy_into(cloud.centre, centre)
            copy_rows_into(cloud.frame, frame)
            copy_rows_into(cloud.points, points)

    def _push_face(self) -> bool:
        """Move the last face in to its place, in stages if it would leave too few points at once."""
        body, cloud = self.body, self.cloud
        for _ in range(_SPARE_STAGES + _STAGES_PER_DIM * len(self.normal)):
            heights, level = cloud.heights(self.normal), self.offset - dot(self.normal, cloud.centre)
            survivors = _count_below(heights, level)
            if survivors >= _FEWEST_SURVIVORS * len(heights):
                body.offsets[body.count - 1] = self.offset
                if survivors < len(heights):
                    cloud.keep_below(heights, level)
                    cloud.mix()
                return True
            deviation = cloud.deviation(self.normal)
            reach = (_SPARE_REACH + _REACH_PER_DIM * len(self.normal)) * deviation
            if not -level < reach or deviation < _SLACK * body.radius:
                return False
            stage = max(level, -_STAGE_DEPTH * deviation)
            if not _count_below(heights, stage):
                return False
            cloud.keep_below(heights, stage)
            body.offsets[body.count - 1] = stage + dot(self.normal, cloud.centre)
            cloud.mix()
        return False

    def _forget_a_face(self) -> None:
        loosest, most = 0, -np.inf
        slacks = self.body.slacks(self.cloud.centre)
        deviations = column_norms(transposed(multiply(self.body.normals, self.cloud.frame)))
        for face in range(len(slacks)):
            distance = slacks[face] / deviations[face]
            if distance > most:
                loosest, most = face, distance
        self.body.remove(loosest)


@kernel
def _count_below(heights: Floats, level: float) -> int:
    count = 0
    for height in heights:
        count += height <= level
    return count
