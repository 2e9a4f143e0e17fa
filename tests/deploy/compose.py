"""`docker compose up`, imitated: each service runs from its image, with its command, user, environment and mounts.

Left out are restart policies, `init`, `read_only`, `security_opt`, logging and Docker's own networks.
"""

import os
import shutil
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path, PurePosixPath

from deploy.stack import Process, compose_config, shell


class Project(ExitStack):
    """A compose file on the host `machine`. A service with a network of its own gets a host of its own name."""

    def __init__(self, folder, scratch, images, image_of, network, machine=None, **environment):
        super().__init__()
        self.services, self.scratch = compose_config(folder, **environment), scratch
        self.images, self.image_of, self.network, self.machine = images, image_of, network, machine
        self.running = {}
        scratch.mkdir()

    def up(self):
        """Create every container, and only then start each, once what it depends on is ready."""
        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        order = list(TopologicalSorter(needs).static_order())
        for name in order:
            self._create_volumes(self.services[name])
        for name in order:
            for other, need in needs[name].items():
                if need["condition"] == "service_healthy":
                    self.running[other].wait_until_healthy()
                elif need["condition"] == "service_completed_successfully":
                    self.running[other].wait_until_done()
            self._start(name)
        return self

    def wait(self):
        for process in self.running.values():
            process.wait_until_healthy() if process.health else process.wait_until_done()

    def exec(self, name, *command):
        return shell(*self.inside(name), *command)

    def volume(self, name):
        return self.scratch / "volumes" / name

    def inside(self, name):
        """What to put before a command to run it in this service's container."""
        service = self.services[name]
        container, root = self.images.container(self.image_of(service))
        options = ["--isolation=chroot", "--no-hosts", f"--user={service['user']}"]
        options += [f"--workingdir={service.get('working_dir', '/')}"]
        options += [f"--cap-drop={capability}" for capability in service.get("cap_drop", [])]
        options += [f"--env={key}={value}" for key, value in service.get("environment", {}).items()]
        for target, (source, read_only) in sorted(self._mounts(name).items()):
            if source.is_dir():  # Made here, so that Buildah never removes one that another process uses.
                (root / target.lstrip("/")).mkdir(parents=True, exist_ok=True)
            options.append(f"--volume={source}:{target}:{'ro' if read_only else 'rw'}")
        return [*self._host(name).enter, *self.images.buildah, "run", *options, container, "--"]

    def _start(self, name):
        service, inside = self.services[name], self.inside(name)
        command = [*inside, *(service.get("entrypoint") or []), *service["command"]]
        health = [*inside, *service["healthcheck"]["test"][1:]] if "healthcheck" in service else []
        self.running[name] = process = Process(command, self.scratch / f"{name}.log", health)
        self.callback(process.kill)
        process.start()

    def _host(self, name):
        mode = self.services[name].get("network_mode", "")
        return self.network.host(self.machine or (mode[8:] if mode.startswith("service:") else name))

    def _mounts(self, name):
        service, mounts = self.services[name], {}
        for volume in service["volumes"]:
            source = self.volume(volume["source"]) if volume["type"] == "volume" else Path(volume["source"])
            mounts[volume["target"]] = source, volume.get("read_only", False)
        for target in (entry.partition(":")[0] for entry in service["tmpfs"]):
            (source := self.scratch / "tmpfs" / name / target.replace("/", "-")).mkdir(
                parents=True, exist_ok=True
            )
            source.chmod(0o1777)
            mounts[target] = source, False
        hosts = f"127.0.0.1 localhost\n{self.network.host('coordinator').address} coordinator\n"
        for file, text in {"hosts": hosts, "resolv.conf": ""}.items():
            if not (source := self.scratch / file).exists():
                source.write_text(text)
            mounts[f"/etc/{file}"] = source, True
        return mounts

    def _create_volumes(self, service):
        """As Docker does: make `working_dir` as root, then give each empty volume the owner of what it covers."""
        _, root = self.images.container(self.image_of(service))
        for volume in (volume for volume in service["volumes"] if volume["type"] == "volume"):
            folder, covered = self.volume(volume["source"]), root / volume["target"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            if volume["volume"].get("nocopy") or any(folder.iterdir()):
                continue
            if covered.exists():
                shutil.copytree(covered, folder, dirs_exist_ok=True)
                os.chown(folder, covered.stat().st_uid, covered.stat().st_gid)
            elif PurePosixPath(service.get("working_dir", "/")).is_relative_to(volume["target"]):
                os.chown(folder, 0, 0)
