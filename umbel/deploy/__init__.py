"""A coordinator and sites on their own machines: write their folders, manage members, and run."""

from umbel.deploy.credentials import key
from umbel.deploy.membership import add, init, revoke, status, sync
from umbel.deploy.running import run

__all__ = ["add", "init", "key", "revoke", "run", "status", "sync"]
