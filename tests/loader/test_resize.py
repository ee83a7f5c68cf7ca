"""Resize in each of its modes."""

import numpy as np
import pytest

from .nodes import Draw, Node, Weight, integers

TRANSFORMATIONS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
IMAGE = Draw()(2, 3, 7, 10)


def by_scales(height, width):
    return [IMAGE, None, Weight(np.array([1, 1, height, width], np.float32))]


def by_sizes(height, width):
    return [IMAGE, None, None, integers(2, 3, height, width)]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("transformation", TRANSFORMATIONS)
def test_modes(agrees, mode, transformation):
    node = Node("Resize", mode=mode, coordinate_transformation_mode=transformation)
    for inputs in (by_sizes(12, 4), by_sizes(1, 10), by_sizes(3, 23), by_scales(2.3, 0.7)):
        agrees(node, inputs)


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("transformation", ["half_pixel", "asymmetric"])
def test_nearest_breaks_ties(agrees, rounding, transformation):
    node = Node("Resize", nearest_mode=rounding, coordinate_transformation_mode=transformation)
    agrees(node, by_scales(2, 0.5))
    agrees(node, by_sizes(21, 30))


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("exclude", [0, 1])
def test_antialiasing(agrees, mode, exclude):
    node = Node("Resize", mode=mode, antialias=1, exclude_outside=exclude, cubic_coeff_a=-0.5)
    lists = [[IMAGE, None, None, np.array([2, 3, *size])] for size in ((3, 4), (5, 16))]
    agrees(node, *lists, oracle=node.onnx_reference)


def test_cubic_without_the_outside(agrees):
    agrees(Node("Resize", mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5), by_sizes(15, 6))


@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_axes_and_aspect_ratio(agrees, policy):
    node = Node("Resize", mode="linear", axes=[3, 2], keep_aspect_ratio_policy=policy)
    agrees(node, [IMAGE, None, None, integers(20, 7)])


def test_a_region_that_leaves_the_image(agrees):
    region = Weight(np.array([0, 0, 0.2, 0.3, 1, 1, 1.2, 0.8], np.float32))
    node = Node(
        "Resize",
        mode="linear",
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=9.0,
    )
    agrees(node, [IMAGE, region, None, integers(2, 3, 5, 4)])


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_older_opsets(agrees, mode):
    _, _, scales = by_scales(1.5, 0.6)
    empty = Weight(np.zeros(0, np.float32))
    agrees(Node("Resize", opset=10, mode=mode), [IMAGE, scales])
    agrees(Node("Resize", opset=11, mode=mode), [IMAGE, empty, empty, integers(2, 3, 9, 4)])
