"""What this machine has, and the command that adds or mends what it lacks.

Libraries and data are tried in child processes, because a broken one can crash or hang.
"""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from enum import StrEnum
from importlib import metadata
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sepgpu.documents import machine

PATIENCE = 120  # seconds for one child process
OLDEST_DRIVER = {13: 580, 12: 525}  # for each CUDA
OLDEST_CARD = {13: 7.5, 12: 5.0}  # compute capability
OLDEST_CUPY = "14.0"
EXTRAS = {"dask": "--scheduler", "tensorflow": "Keras's downloads", "umap": "--method umap"}
_MODULES = {"pillow": "PIL.Image", "python-flint": "flint", "scikit-learn": "sklearn"}
_QUERY = ("--query-gpu=name,memory.total,driver_version,compute_cap", "--format=csv,noheader")
_TRY_CUPY = (
    "from sepgpu.engine.runtime import devices; print(devices.start_opening().result().name)"
)
_TRY_JAX = """
from sepgpu.kernels.device import choose_jax
choose_jax("auto")  # sets JAX up as `parts` does
import jax
device = jax.devices("cuda")[0]
jax.numpy.linalg.cholesky(jax.numpy.eye(2, device=device)).block_until_ready()
print(device.device_kind)
"""
_TRY_MNIST = """
from sepgpu.data import sources
from sepgpu.data.named import mnist
if sources.load("mnist").name != "mnist":
    raise SystemExit(f"{mnist.locate()} holds other data")
"""

Versions = dict[str, str]


class State(StrEnum):
    OK = "ok"
    ABSENT = "absent"  # sepgpu works without it
    BROKEN = "BROKEN"


class Check(NamedTuple):
    subject: str
    state: State
    found: str
    fix: str = ""


def examine() -> Iterator[Check]:
    versions: Versions = {
        canonicalize_name(found.name): found.version
        for found in reversed(list(metadata.distributions()))  # the first on the path wins
        if found.name
    }
    here = machine.describe()
    software = ", ".join(f"{name} {here.versions[name]}" for name in ("sepgpu", "Python"))
    yield Check("Python", State.OK, f"{software}, {sys.executable}")
    yield Check("CPU", State.OK, f"{here.processor}, cores: {here.cores}")
    gpu, cudas = driver()
    yield gpu
    if cudas:
        # A driver also runs older CUDAs, so stay with the one that is installed.
        cuda = next((c for c in cudas if f"cupy-cuda{c}x" in versions), cudas[0])
        yield cupy(versions, cuda)
        yield jax(versions, cudas, cuda)
    yield from libraries(versions)
    yield mnist_copy()


def driver() -> tuple[Check, list[int]]:
    """The GPUs, and the CUDAs that they and their driver can run, newest first."""
    if not (program := shutil.which("nvidia-smi")):
        return Check("GPU", State.ABSENT, "no NVIDIA driver (nvidia-smi), so the CPU is used"), []
    worked, said = _run(program, *_QUERY)
    try:
        cards = [line.rsplit(", ", 3) for line in said.splitlines() if worked]
        version, capability = cards[0][2], min(float(card[3]) for card in cards)
        major = int(version.partition(".")[0])
    except (IndexError, ValueError):
        found = f"nvidia-smi fails ({said}): reinstall NVIDIA's driver, and reboot"
        return Check("GPU", State.BROKEN, found), []
    found = "; ".join(f"{card[0]}, {card[1]}" for card in cards) + f"; driver {version}"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        hidden = f"{found}, but CUDA_VISIBLE_DEVICES hides it"
        return Check("GPU", State.BROKEN, hidden, "unset CUDA_VISIBLE_DEVICES"), []
    cudas = [c for c, low in OLDEST_DRIVER.items() if major >= low and capability >= OLDEST_CARD[c]]
    if not cudas:
        needs = f"driver {OLDEST_DRIVER[12]} and compute capability {OLDEST_CARD[12]}"
        return Check("GPU", State.BROKEN, f"{found}. CUDA 12 needs at least {needs}"), []
    return Check("GPU", State.OK, f"{found}; runs CUDA {' and '.join(map(str, cudas))}"), cudas


def cupy(versions: Versions, cuda: int) -> Check:
    wanted = Requirement(f"cupy-cuda{cuda}x[ctk]>={OLDEST_CUPY}")
    names = sorted(n for n in versions if n == "cupy" or n.startswith(("cupy-cuda", "cupy-rocm")))
    found = " and ".join(f"{name} {versions[name]}" for name in names)
    install = f'pip install "{wanted}"'
    afresh = f"pip uninstall -y {' '.join(names)} && {install}"
    if not names:
        return Check("CuPy", State.BROKEN, "not installed, so the GPU is idle", install)
    if len(names) > 1:
        return Check("CuPy", State.BROKEN, f"{found} overwrite each other", afresh)
    if names[0] not in ("cupy", wanted.name):  # plain cupy is conda's, or built from source
        return Check("CuPy", State.BROKEN, f"{found}, but this GPU needs CUDA {cuda}", afresh)
    if not wanted.specifier.contains(versions[names[0]], prereleases=True):
        return Check("CuPy", State.BROKEN, f"{found} is older than {OLDEST_CUPY}", afresh)
    worked, said = _python(_TRY_CUPY)
    if worked:
        return Check("CuPy", State.OK, f"{found} computes on {said}")
    return Check("CuPy", State.BROKEN, f"{found} fails: {said}", afresh)


def jax(versions: Versions, cudas: list[int], cuda: int) -> Check:
    version = versions.get("jax")
    pin = f"=={version}" if version else ""
    install = f'pip install "jax[cuda{cuda}]{pin}"'
    plugins = sorted(name for name in versions if name.startswith("jax-cuda"))
    afresh = f"pip uninstall -y {' '.join(plugins)} && {install}"
    if not plugins:
        return Check("JAX", State.BROKEN, "no CUDA plugin, so `parts` runs on the CPU", install)
    if not any(f"jax-cuda{c}-plugin" in plugins for c in cudas):
        return Check("JAX", State.BROKEN, f"{plugins[-1]}, but this GPU needs CUDA {cuda}", afresh)
    if os.environ.get("JAX_PLATFORMS") == "cpu":
        return Check("JAX", State.BROKEN, "JAX_PLATFORMS hides the GPU", "unset JAX_PLATFORMS")
    worked, said = _python(_TRY_JAX)
    if worked:
        return Check("JAX", State.OK, f"jax {version} computes on {said}")
    return Check("JAX", State.BROKEN, f"jax {version} cannot compute on the GPU: {said}", afresh)


def libraries(versions: Versions) -> Iterator[Check]:
    """The requirements in sepgpu's own metadata. The optional ones are not imported."""
    if "sepgpu" not in versions:
        yield Check("sepgpu", State.BROKEN, "not installed: in its clone, run", "pip install .")
        return
    declared = [Requirement(text) for text in metadata.requires("sepgpu") or ()]
    needed = [_installed(r, versions, State.BROKEN) for r in declared if not r.marker]
    yield from (check for check in needed if check.state is not State.OK)
    sound = [check.subject for check in needed if check.state is State.OK]
    if not _import(*sound)[0]:
        for name in list(sound):
            worked, said = _import(name)
            if not worked:
                sound.remove(name)
                fix = f'pip install --force-reinstall --no-deps "{name}=={versions[name]}"'
                yield Check(name, State.BROKEN, f"{versions[name]} fails to import: {said}", fix)
    yield Check("libraries", State.OK, ", ".join(f"{name}=={versions[name]}" for name in sound))
    for extra, use in EXTRAS.items():
        for requirement in declared:
            if requirement.marker and requirement.marker.evaluate({"extra": extra}):
                check = _installed(requirement, versions, State.ABSENT)
                yield check._replace(found=f"{check.found} (for {use})")


def _installed(requirement: Requirement, versions: Versions, otherwise: State) -> Check:
    name = canonicalize_name(requirement.name)
    fix = f'pip install "{str(requirement).partition(";")[0]}"'
    if not {name, *requirement.extras} <= versions.keys():  # as in dask[distributed]
        return Check(name, otherwise, "not installed", fix)
    if not requirement.specifier.contains(versions[name], prereleases=True):
        return Check(name, otherwise, f"{versions[name]} is not {requirement.specifier}", fix)
    return Check(name, State.OK, versions[name])


def mnist_copy() -> Check:
    worked, path = _python("from sepgpu.data.named import mnist; print(mnist.locate())")
    named = os.environ.get("SEPGPU_MNIST")
    download = "SEPGPU_OFFLINE=0 sepgpu bench --data mnist --split test"
    if not worked and not named:
        found = "no copy yet. Without one, bench and parts download it or use a 5,000-image sample"
        return Check("MNIST", State.ABSENT, found, download)
    worked, said = _python(_TRY_MNIST)
    if worked:
        return Check("MNIST", State.OK, path)
    remove = "unset SEPGPU_MNIST" if named else f"rm {shlex.quote(path)}"
    return Check("MNIST", State.BROKEN, said, f"{remove} && {download}")


def _import(*names: str) -> tuple[bool, str]:
    modules = (_MODULES.get(name, name.replace("-", "_")) for name in names)
    return _python("\n".join(f"import {module}" for module in modules))


def _python(code: str) -> tuple[bool, str]:
    worked, said = _run(sys.executable, "-P", "-c", code)
    return worked, said.rpartition("\n")[2] if worked else said


def _run(*command: str) -> tuple[bool, str]:
    """Whether the command worked, and its output or else its last complaint. It cannot download."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=PATIENCE,
            env=os.environ | {"SEPGPU_OFFLINE": "1"},
        )
    except subprocess.TimeoutExpired:
        return False, f"no answer in {PATIENCE} s"
    except OSError as error:
        return False, str(error)
    if done.returncode == 0:
        return True, done.stdout.strip()
    if done.returncode < 0:
        return False, f"it crashed with signal {-done.returncode}"
    lines = [line.strip(" =") for line in (done.stdout + done.stderr).splitlines()]
    last = next(filter(None, reversed(lines)), f"exit status {done.returncode}")
    return False, last.removeprefix("sepgpu.errors.InputError: ")[:300]
