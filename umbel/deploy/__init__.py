"""A coordinator and sites on their own machines: write their folders, manage members, and run."""

from umbel.deploy.credentials import key
from umbel.deploy.folders import upgrade
from umbel.deploy.membership import add, init, revoke, status, sync
from umbel.deploy.running import run
from umbel.deploy.site import join

__all__ = ["add", "init", "join", "key", "revoke", "run", "status", "sync", "upgrade"]
