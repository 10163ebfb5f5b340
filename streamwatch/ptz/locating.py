"""Finds the middle of one picture in another."""

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image
from streamwatch.faces.picture import resize

WORKING_WIDTH, FEATURES = 800, 2000
DISTINCT = 0.8
FEWEST_MATCHES = 15


class Landmarks:
    def __init__(self, luma: Image) -> None:
        self.height = luma.shape[0] / luma.shape[1]
        picture = resize(luma, (WORKING_WIDTH, max(round(WORKING_WIDTH * self.height), 2)))
        keypoints, self._descriptors = cv2.SIFT.create(FEATURES, contrastThreshold=0.02).detectAndCompute(picture, None)
        self._points = (np.array([each.pt for each in keypoints]).reshape(-1, 2) + 0.5) / WORKING_WIDTH

    @property
    def middle(self) -> Floats:
        return np.array([0.5, self.height / 2])

    def within(self, other: Landmarks) -> Floats | None:
        """The 2×3 matrix that takes places near this picture's middle to `other`, if the two show one scene."""
        if min(len(self._points), len(other._points)) < FEWEST_MATCHES:
            return None
        nearest = cv2.BFMatcher().knnMatch(self._descriptors, other._descriptors, 2)
        # Many points that all resemble one would agree on a picture of no size.
        matches = {
            best.trainIdx: best.queryIdx for best, second in nearest if best.distance < DISTINCT * second.distance
        }
        if len(matches) < FEWEST_MATCHES:
            return None
        mine, theirs = self._points[list(matches.values())], other._points[list(matches)]
        homography, agreeing = cv2.findHomography(mine, theirs, cv2.RANSAC, 3 / WORKING_WIDTH)
        if homography is None or agreeing.sum() < FEWEST_MATCHES:
            return None
        around = self.middle + 0.01 * np.array([(0, 0), (1, 0), (0, 1)])
        centre, *moved = cv2.perspectiveTransform(around[None], homography)[0]
        slope = (np.array(moved) - centre).T / 0.01
        return (
            np.c_[slope, centre - slope @ self.middle]
            if np.linalg.det(slope) > 0 and np.linalg.cond(slope) < 2
            else None
        )
