"""Hosts that are network namespaces, joined by a switch in another. No route leads anywhere else."""

import json
import os
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from deploy.stack import program, shell


@dataclass(frozen=True)
class Host:
    namespace: str
    address: str
    switch: str
    port: str  # The switch's end of this host's link.

    @property
    def enter(self):
        """What to put before a command to run it on this host."""
        return [program("ip"), "netns", "exec", self.namespace]

    @property
    def bytes_sent(self):
        listing = shell(program("ip"), "-n", self.namespace, "-json", "-statistics", "link", "show", "eth0")
        return json.loads(listing)[0]["stats64"]["tx"]["bytes"]

    def set_link(self, state):
        """Take the link `down` or `up` at the switch."""
        shell(program("ip"), "-n", self.switch, "link", "set", self.port, state)

    def limit(self, rate):
        """Cap how fast the host can send, as in "100kbit"."""
        shaper = f"qdisc replace dev eth0 root tbf rate {rate} burst 4k latency 1s"
        shell(program("tc"), "-n", self.namespace, *shaper.split())


class Network(ExitStack):
    def __init__(self):
        super().__init__()
        if not hasattr(os, "geteuid") or os.geteuid():
            pytest.skip("needs root, to make network namespaces")
        self.hosts, self.prefix = {}, f"umbel-{os.urandom(3).hex()}"
        self.switch = self._namespace("switch")
        self._ip(self.switch, "link add name br0 up type bridge")

    def host(self, name):
        """The host of this name, which is made on first use."""
        if name not in self.hosts:
            number = len(self.hosts) + 1
            host = Host(self._namespace(name), f"192.0.2.{number}", self.switch, f"port{number}")
            self._ip(
                self.switch, f"link add name {host.port} type veth peer name eth0 netns {host.namespace}"
            )
            self._ip(self.switch, f"link set {host.port} master br0 up")
            self._ip(host.namespace, f"address add {host.address}/24 dev eth0")
            self._ip(host.namespace, "link set eth0 up")
            self.hosts[name] = host
        return self.hosts[name]

    def _namespace(self, name):
        namespace = f"{self.prefix}-{name}"
        made = subprocess.run([program("ip"), "netns", "add", namespace], capture_output=True, text=True)
        if made.returncode:
            pytest.skip(f"needs network namespaces: {made.stderr.strip()}")
        self.callback(shell, program("ip"), "netns", "delete", namespace)
        self._ip(namespace, "link set lo up")
        return namespace

    def _ip(self, namespace, command):
        shell(program("ip"), "-n", namespace, *command.split())
