import shutil

import pytest

from support.teams import Team


@pytest.fixture
def team(tmp_path, base_image, wheels):
    if not shutil.which("temporal"):
        pytest.skip("needs temporal")
    with Team(tmp_path, base_image, {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}) as team:
        yield team
