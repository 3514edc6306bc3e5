import numpy as np
import pytest
from PIL import Image

from sepgpu.errors import InputError
from sepgpu.parts import cuts


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("top-bottom", "1111 1111 0000 0000"),
        ("top-bottom", "11 00 00"),
        ("angle:0", "11 00 00"),
        ("left-right", "100 100"),
        ("angle:90", "100 100"),
        ("bottom-top", "00 11"),
        ("diagonal", "0111 0011 0001 0000"),
        ("anti-diagonal", "1110 1100 1000 0000"),
        ("angle:45", "1110 1100 1000 0000"),
        ("center-surround", "0000 0110 0110 0000"),
    ],
)
def test_named_cuts(name, picture):
    expected = np.array([[c == "1" for c in row] for row in picture.split()])
    assert np.array_equal(cuts.make(name, expected.shape).first, expected)
    assert np.array_equal(cuts.make(name, (*expected.shape, 3)).first[..., 2], expected)


def test_all_and_sweep_expand_without_repeats():
    names = [cut.name for cut in cuts.expand(["left-right", "all", "sweep:3"], (8, 8))]
    assert names[:2] == ["left-right", "top-bottom"]
    assert names[5:] == ["angle:0", "angle:60", "angle:120"]


def test_masks_come_from_arrays_grids_and_pictures(tmp_path):
    mask = np.tri(4, 5, dtype=bool)
    np.save(tmp_path / "m.npy", mask)
    np.savetxt(tmp_path / "m.csv", mask, "%d", ",")
    Image.fromarray(mask).save(tmp_path / "m.png")
    for spec in (mask, *map(str, tmp_path.iterdir())):
        assert np.array_equal(cuts.make(spec, (4, 5)).first, mask)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (np.ones((5, 4)), r"has shape \(5, 4\): the images need \(4, 5\)"),
        (np.ones((4, 5)), "leaves one part .* empty"),
        (np.full((4, 5), np.nan), "must hold 1"),
        ("sideways", "unknown cut 'sideways'"),
        ("angle:nan", "give degrees"),
        ("sweep:1", "2 to 180 angles"),
        (__file__, "cannot read the mask"),
    ],
)
def test_bad_cuts_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        cuts.expand([spec], (4, 5))


def test_shapes():
    assert cuts.image_shape(None, 49) == (7, 7)
    assert cuts.image_shape((-1, 4, 3), 24) == (2, 4, 3)
    for shape in (None, (5, 5), (24,)):
        with pytest.raises(InputError, match="24 numbers"):
            cuts.image_shape(shape, 24)
