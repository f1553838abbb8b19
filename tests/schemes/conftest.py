import pytest

from tests.mount.conftest import level_env, refused, repeatable, served

__all__ = ["level_env", "refused", "repeatable", "served"]

pytest.register_assert_rewrite("tests.schemes.small_layers")
