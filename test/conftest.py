import gc
import os
import shutil

import pytest

from support import REPOSITORY


def pytest_configure():
    """Runs before any test imports ROS. Every process that a test starts inherits this environment."""
    from dev.loopback import ENVIRONMENT

    if worker := os.environ.get("PYTEST_XDIST_WORKER"):  # Counted from the main process's, so that no two are the same.
        ENVIRONMENT["ROS_DOMAIN_ID"] = str(1 + (int(os.environ["ROS_DOMAIN_ID"]) + int(worker[2:])) % 100)
    # One thread each: the tests' models are tiny, and several processes run at once.
    os.environ.update(ENVIRONMENT, HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1")


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks all that torch and the other libraries have imported.


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference figures beside the repository."""
    folder = REPOSITORY.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real data in ../shared, which is not part of the repository")
    return folder


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    """A dataset root: two rendered drives of six frames, 400 pixels wide. Read it, do not change it."""
    from mambamap_ros.synth.dataset import write_drives

    root = tmp_path_factory.mktemp("rendered") / "drives"
    write_drives(root, drives=2, frames=6, seed=7, width=400)
    return root


@pytest.fixture
def drive_copy(rendered, tmp_path):
    """One rendered drive, to be changed."""
    return shutil.copytree(rendered / "drive-7-0000", tmp_path / "drive-7-0000")


@pytest.fixture(scope="session")
def long_drive(tmp_path_factory):
    """The frames of 100 m of rendered driving, which is enough to calibrate."""
    from mambamap_ros.sources.datasets import open_dataset
    from mambamap_ros.synth.dataset import Variety, write_drives

    root = tmp_path_factory.mktemp("long_drive")
    write_drives(root, drives=1, frames=22, seed=5, width=400, variety=Variety(conditions="day"))
    return list(open_dataset(root)[0].frames())
