"""A text model and its projector, through a mount as one model."""

import pytest

from tests.architectures import vision
from tests.architectures.vision_cases import CASES


@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back(case, saved, store, mount):
    vision.assert_round_trip(CASES[case], saved, store, mount)
