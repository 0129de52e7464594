"""Setuptools, but an editable install is a tree of links, which type checkers can follow.

By default it would be an import hook, since `training` and `unrolled` lie beside the package.
"""

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403


def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    settings = {"editable_mode": "strict", **(config_settings or {})}
    return build_meta.build_editable(wheel_directory, settings, metadata_directory)
