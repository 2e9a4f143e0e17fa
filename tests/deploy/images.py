"""Builds the real Dockerfile with Buildah, which needs no engine.

No registry is asked for an image. Debian with conda-forge's Python stands in for one base image, and with its
own nginx for the other.
"""

import os
import shutil
import ssl
from functools import cache
from pathlib import Path

from deploy.stack import program, shell

from umbel.deploy.image import PYTHON

PYTHON_IMAGE = f"python:{PYTHON}-slim-bookworm"
NOT_IN_SLIM_IMAGES = (
    "usr/share/doc/*",
    "usr/share/info/*",
    "usr/share/locale/*",
    "usr/share/man/*",
    "var/cache/apt/*",
    "var/lib/apt/lists/*",
    "usr/local/*-conda-linux-gnu",
    "usr/local/**/__pycache__",
    "usr/local/bin/*-conda-linux-gnu-*",
    "usr/local/conda-meta",
    "usr/local/include",
    "usr/local/lib/*.a",
    "usr/local/lib/*tcl*",
    "usr/local/lib/*tk*",
    "usr/local/lib/libgomp*",  # The Dockerfile must install its own.
    "usr/local/lib/libpython*",  # conda-forge's program holds a second copy.
    "usr/local/share/*",
)


class Images:
    """A private store of images. With `layers`, a store that is kept makes later builds quick."""

    def __init__(self, folder: Path, layers: bool):
        self.folder, self.layers = folder, layers
        self.buildah = [program("buildah"), "--storage-driver", "vfs"]
        self.buildah += ["--root", str(folder / "store"), "--runroot", str(folder / "run")]
        self.container = cache(self.container)
        if PYTHON_IMAGE not in self.run("images", "--format", "{{.Name}}:{{.Tag}}"):
            self._stand_in_for_python()

    def run(self, *arguments):
        return shell(*self.buildah, *arguments)

    def build(self, context, name, **arguments):
        given = [f"--build-arg={key}={value}" for key, value in arguments.items()]
        options = ["--isolation=chroot", "--pull-never", f"--layers={self.layers}", f"--tag={name}"]
        self.run("bud", *options, *given, context)
        return name

    def stand_in_for_nginx(self):
        (context := self.folder / "nginx").mkdir(exist_ok=True)
        (context / "Dockerfile").write_text(
            f"FROM {PYTHON_IMAGE}\n"
            "RUN apt-get update && apt-get install --yes --no-install-recommends nginx-light curl\n"
        )
        return self.build(context, "nginx")

    def container(self, image):
        """The name and the root folder of the image's one container. Its user cannot write there."""
        name = self.run("from", "--pull-never", image)
        return name, Path(self.run("mount", name))

    def _stand_in_for_python(self):
        root = self.folder / "debian"
        shell(program("debootstrap"), "--variant=minbase", "--include=ca-certificates", "bookworm", root)
        shutil.rmtree(local := root / "usr/local")
        place = [f"--prefix={local}", "--relocate-prefix=/usr/local", "--always-copy", "--no-pyc"]
        shell(
            program("micromamba"),
            "create",
            "--yes",
            *place,
            "--channel=conda-forge",
            f"python={PYTHON}",
            "pip",
        )
        for pattern in NOT_IN_SLIM_IMAGES:
            for path in list(root.glob(pattern)):
                shutil.rmtree(path) if path.is_dir(follow_symlinks=False) else path.unlink()
        shell(program("strip"), local / f"bin/python{PYTHON}", *local.glob("lib/python*/lib-dynload/*.so"))
        # pip must reach its index as it does on this machine.
        trusted = os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile
        shutil.copyfile(trusted or root / "etc/ssl/certs/ca-certificates.crt", root / "etc/pip.crt")
        index = f"index-url = {url}\n" if (url := os.environ.get("PIP_INDEX_URL")) else ""
        (root / "etc/pip.conf").write_text(f"[global]\ncert = /etc/pip.crt\n{index}")
        container = self.run("from", "scratch")
        self.run("add", container, root, "/")
        self.run("config", "--env", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", container)
        self.run("commit", "--rm", container, PYTHON_IMAGE)
        shutil.rmtree(root)
