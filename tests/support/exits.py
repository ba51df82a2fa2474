"""Telling when a process is over."""

import psutil


def has_ended(process):
    """Say whether a `psutil.Process` is over. Its command line is no sign, as that empties while it exits."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
