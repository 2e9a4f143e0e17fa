"""The images, built from the real Dockerfile, and deployments that run from them on separate hosts."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from deploy.compose import Project
from deploy.images import PYTHON_IMAGE, Images
from deploy.network import Network
from deploy.stack import PATIENCE, audit_of, compose_config, program, shell, wait_until

import umbel
from umbel import deploy
from umbel.deploy.image import PYTHON

pytestmark = pytest.mark.container
PROJECT = Path(__file__).parents[2]
SITES = ("north", "south", "west")
FEATURES = 2000  # Enough that an upload takes seconds on a slow link.
UPLOAD_BYTES = 3 * 8 * FEATURES  # At least: a masked value for each class and feature.


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Set UMBEL_TEST_IMAGES to a folder to keep the layers between runs."""
    Network().close()  # This skips without root.
    program("buildah")
    kept = os.environ.get("UMBEL_TEST_IMAGES")
    images = Images(Path(kept) if kept else tmp_path_factory.mktemp("images"), layers=bool(kept))
    images.stand_in_for_nginx()
    yield images
    images.run("rm", "--all")
    if not kept:
        shutil.rmtree(images.folder)


def image_of(ours):
    return lambda service: ours if "build" in service else service["image"].partition(":")[0]


@pytest.fixture(scope="module")
def checkout_image(images):
    return images.build(PROJECT, "checkout")


def megabytes(root):
    return int(shell("du", "--summarize", "--bytes", root).split()[0]) / 1e6


def test_the_image_is_small_and_holds_the_whole_package(images, checkout_image):
    _, root = images.container(checkout_image)
    (libraries,) = root.glob(f"usr/local/lib/python{PYTHON}/site-packages")

    def files(package):
        return {path.relative_to(package) for path in package.rglob("*.*") if path.suffix != ".pyc"}

    assert files(libraries / "umbel") == files(PROJECT / "umbel")
    left_out = ("ray", "pymetis", "graspologic_native", "llvmlite")
    assert not [name for name in left_out if (libraries / name).exists()]
    assert not shutil.which("cc", path=root / "usr/bin")
    assert megabytes(root) - megabytes(images.container(PYTHON_IMAGE)[1]) < 410


def test_the_one_host_example_starts_and_runs(images, checkout_image, tmp_path):
    with (
        Network() as network,
        Project(PROJECT, tmp_path / "example", images, image_of(checkout_image), network) as example,
    ):
        example.up().wait()
        assert "Took part: north, south, west" in example.exec("superlink", "umbel", "deploy", "run")
        assert len(pd.read_csv(example.volume("north-out") / "predictions.csv")) == 1000
        assert '"answered"' in (example.volume("north-state") / "audit.jsonl").read_text()


class Deployment:
    """What `umbel deploy init` writes, with each party's folder started on a host of its own."""

    def __init__(self, root, images, coordinator_image, deal, stopping):
        self.folder, self.network = root / "deployment", stopping.enter_context(Network())
        deploy.init("coordinator", SITES, self.folder)
        data = {site: self.site(site) / "data" for site in SITES} | {"west": root / "west-graph"}
        deal(data, root / "whole", FEATURES)
        umbel.simulate(root / "whole", masked=True, out=root / "simulated")
        self.expected = pd.read_csv(root / "simulated" / "predictions.csv")
        # One site follows the compose file's advice, as a user whom the image does not know.
        shell("chown", "--recursive", "1234:1234", self.site("west"))
        exported = {"west": {"UMBEL_USER": "1234:1234", "UMBEL_DATA": str(data["west"])}}
        build = compose_config(self.site("north"))["supernode"]["build"]
        self.site_image = images.build(build["context"], "site", **build["args"])
        self.parties = {}
        for party in (*SITES, "coordinator"):  # The sites start first, and must wait.
            folder = self.site(party) if party in SITES else self.folder / party
            image = image_of(self.site_image if party in SITES else coordinator_image)
            project = Project(
                folder, root / party, images, image, self.network, party, **exported.get(party, {})
            )
            self.parties[party] = stopping.enter_context(project).up()
        for project in self.parties.values():
            project.wait()

    def site(self, name):
        return self.folder / "sites" / name

    def run(self, *options):
        """`umbel deploy run`, typed on the coordinator's machine."""
        for stale in self.folder.glob("sites/*/out/*"):
            stale.unlink()
        command = [*self.network.host("coordinator").enter, sys.executable, "-m", "umbel", "deploy", "run"]
        return subprocess.run([*command, *options], cwd=self.folder, capture_output=True, text=True)

    def assert_predictions_equal_the_local_engine(self):
        for site in SITES:
            written = pd.read_csv(self.site(site) / "out" / "predictions.csv")
            expected = self.expected[self.expected["site"] == site].reset_index()
            columns = ["id", "prediction", "confidence"]
            pd.testing.assert_frame_equal(written[columns], expected[columns], atol=1e-3)


@pytest.fixture(scope="module")
def deployment(images, checkout_image, deal, tmp_path_factory):
    with ExitStack() as stopping:
        yield Deployment(tmp_path_factory.mktemp("hosts"), images, checkout_image, deal, stopping)


@pytest.fixture
def slow_site(deployment):
    host = deployment.network.host("south")
    host.limit("64kbit")
    yield host
    host.limit("1gbit")


def test_sites_on_their_own_hosts_predict_as_the_local_engine_does_under_masks(deployment, tmp_path):
    done = deployment.run("--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "result.json").read_text())["settings"]["masked"]
    deployment.assert_predictions_equal_the_local_engine()
    assert (deployment.site("west") / "out" / "predictions.csv").stat().st_uid == 1234
    north = deployment.site("north")
    again = umbel.predict(north / "out" / "site.model", north / "data").columns["prediction"]
    assert again.tolist() == pd.read_csv(north / "out" / "predictions.csv")["prediction"].tolist()


def test_a_sites_image_adds_only_numba_and_its_compiled_libraries_run_there(
    deployment, images, checkout_image
):
    site, coordinator = (images.container(image)[1] for image in (deployment.site_image, checkout_image))
    assert megabytes(site) - megabytes(coordinator) < 220
    (deployment.site("north") / "kernel.py").write_text(  # In the container, this folder is read-only.
        "import lightgbm, numba, numpy\n"
        "lightgbm.train({'verbose': -1}, lightgbm.Dataset(numpy.eye(2), [0, 1]), 1)\n"
        "print(numba.njit(cache=True)(lambda: 42)())\n"
    )
    assert deployment.parties["north"].exec("supernode", "python", "kernel.py") == "42"


def test_a_site_reaches_the_public_port_and_nothing_else(deployment):
    def status(address):
        probe = (
            "import httpx, ssl, sys\n"
            "try: print(httpx.post(sys.argv[1], verify=ssl.create_default_context(cafile='ca.crt')).status_code)\n"
            "except httpx.ConnectError as error: print(error)"
        )
        return deployment.parties["north"].exec("supernode", "python", "-c", probe, f"https://{address}")

    def listening(host):
        sockets = shell(*deployment.network.host(host).enter, program("ss"), "-Hlntu").splitlines()
        return {line.split()[4] for line in sockets}

    assert status("coordinator:8443/health") == "204"
    assert status("coordinator:8443/v1/control/list-nodes") == "403"
    assert "refused" in status("coordinator:8093/v1/control/list-nodes")
    assert "refused" in status(f"{deployment.network.host('south').address}:8443")
    assert listening("coordinator") == {"0.0.0.0:8443", "127.0.0.1:8093"}
    assert not any(map(listening, SITES))


def test_an_upload_outlasts_a_cut_in_its_link(deployment, slow_site):
    def is_uploading():
        assert not running.done(), running.result().stderr
        return any(entry["request"] == "train" for entry in audit_of(deployment.site("south"))[earlier:])

    earlier = len(audit_of(deployment.site("south")))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(deployment.run)
        wait_until(is_uploading, "the upload")
        start = slow_site.bytes_sent
        wait_until(lambda: slow_site.bytes_sent > start + UPLOAD_BYTES / 5, "its first bytes")
        slow_site.set_link("down")
        assert slow_site.bytes_sent < start + UPLOAD_BYTES
        time.sleep(10)
        assert not running.done()
        slow_site.set_link("up")
        assert running.result(PATIENCE).returncode == 0, running.result().stderr
    deployment.assert_predictions_equal_the_local_engine()


def test_a_slow_site_misses_a_short_deadline_by_name_and_meets_a_long_one(deployment, slow_site):
    slow_site.limit("2kbit")  # Too slow even to begin an answer: Flower waits for one that has begun.
    late = deployment.run("--classes", "cold,flu,well", "--deadline", "12")
    slow_site.limit("64kbit")
    assert late.returncode == 1
    assert "south" in (error := late.stderr.partition("Error: ")[2]) and "deadline" in error
    assert not list(deployment.folder.glob("sites/*/out/*"))
    assert deployment.run().returncode == 0
    deployment.assert_predictions_equal_the_local_engine()
