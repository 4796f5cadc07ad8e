import pytest

from streamdef.models.convert import fold
from tests.models.small import SMALL, checkpoint


@pytest.fixture(scope="module")
def folded():
    return list(fold(checkpoint().__getitem__, SMALL))
