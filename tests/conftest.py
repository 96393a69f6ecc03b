import os
import shutil
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from gazeprobe.cli import main
from tests.studies import blob_study

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


def program(name):
    """A program that CI installs, and that may be missing elsewhere."""
    return shutil.which(name) or (pytest.fail if os.environ.get("GAZEPROBE_REQUIRE_TOOLS") else pytest.skip)(
        f"no {name}"
    )


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GAZEPROBE_DATA", raising=False)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("GAZEPROBE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real recordings here; GAZEPROBE_TEST_DATA names their folder")
    return folder


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        (pytest.fail if os.environ.get("GAZEPROBE_REQUIRE_GPU") else pytest.skip)("no CUDA device")
    return "cuda"


@pytest.fixture(scope="session")
def blobs(tmp_path_factory):
    """A manifest of six clips by three people, whose gaze follows a moving blob. Not to be changed."""
    return blob_study(tmp_path_factory.mktemp("blobs"), lengths=(20, 33, 9, 41, 16, 27), people=3)


@pytest.fixture
def cli():
    return lambda *arguments: CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False
    )
