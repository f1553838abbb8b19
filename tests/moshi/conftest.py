"""The fixtures of tests/mount that serve here too."""

from tests.mount.conftest import level_env, repeatable, served

__all__ = ["level_env", "repeatable", "served"]
