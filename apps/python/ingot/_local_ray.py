"""Starts a Ray that stays on this machine."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ray
from ray._private import ray_constants

# Ray keeps the first token that a process reads.
PROCESS_TOKEN = secrets.token_hex(32)


@contextmanager
def environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def token_setting(home: Path) -> dict[str, str]:
    """Gives all Ray's processes one token for each other, whichever home folder they see."""
    if "RAY_AUTH_TOKEN" in os.environ or "RAY_AUTH_TOKEN_PATH" in os.environ:
        return {}
    if (usual := home / ".ray/auth_token").is_file():
        return {"RAY_AUTH_TOKEN_PATH": str(usual)}
    return {"RAY_AUTH_TOKEN": PROCESS_TOKEN}


@contextmanager
def local_ray(cpus: int | None = None) -> Iterator[None]:
    """Runs a Ray of this process's own, on loopback, with no dashboard and no usage statistics.

    `cpus` are for the actors, and by default all. Ray is told of one more, since it can read and
    write nothing while actors hold every CPU.
    """
    if ray.is_initialized():
        raise RuntimeError("this process uses a Ray already")
    home = Path.home()
    private = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with environment(**private, **token_setting(home)), tempfile.TemporaryDirectory() as stand_in:
        # Unless the home folder has this file, Ray asks the clouds' metadata servers where it is,
        # even with its statistics off. The workers get the real one back.
        Path(stand_in, "ray_bootstrap_config.yaml").write_text("{}")
        user_packages = os.environ.get("PYTHONUSERBASE", str(home / ".local"))
        # This process read the setting for loopback as it imported Ray.
        joinable, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
        try:
            with environment(HOME=stand_in, PYTHONUSERBASE=user_packages):
                ray.init(
                    address="local",
                    num_cpus=(cpus or len(os.sched_getaffinity(0))) + 1,
                    include_dashboard=False,
                    runtime_env={"env_vars": {"HOME": str(home)}},
                )
            yield
        finally:
            ray.shutdown()
            ray_constants.ENABLE_RAY_CLUSTER = joinable
