from tests.mount.conftest import level_env, refused, repeatable, served

__all__ = ["level_env", "refused", "repeatable", "served"]
