"""Packs a guest's root: busybox, the built programs with their libraries, and kernel modules."""

import lzma
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

BIN_DIR = Path(os.environ["PERFCORE_BIN_DIR"]).resolve()
KERNEL_DIR = Path(os.environ["PERFCORE_KERNEL_DIR"])
SOURCE_DIR = Path(__file__).resolve().parents[2]
ARM64_ROOTS = [Path(root) for root in os.environ.get("PERFCORE_ARM64_ROOTS", "").split(":") if root]
"""For an arm64 guest, the folders where its packages are unpacked. Otherwise it has this machine's programs."""

Files = Mapping[str, str | Path]
"""By the guest's path: a file's text, or a file or folder of this machine to copy."""


def kernel_image() -> Path:
    return next(KERNEL_DIR.glob("boot/vmlinuz-*"))


def _add_file(root: Path, path: str, content: str | Path) -> None:
    target = root / path.lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        target.write_text(content)
    elif content.is_dir():
        shutil.copytree(content, target, symlinks=True, dirs_exist_ok=True)
    else:
        shutil.copy(content, target)


def guest_file(*patterns: str) -> Path:
    """The first of these that the guest's packages have."""
    return next(file for root in ARM64_ROOTS or [Path("/")] for each in patterns for file in root.glob(each))


def built(program: str) -> Path:
    return BIN_DIR / (f"{program}.arm64" if ARM64_ROOTS else program)


def _add_arm64_libraries(root: Path, program: Path) -> None:
    section = subprocess.run(
        ["readelf", "--dynamic", program], check=True, capture_output=True, text=True
    ).stdout
    for name in re.findall(r"Shared library: \[(\S+)\]", section):
        if not (root / "lib" / name).exists():
            library = guest_file(f"lib/aarch64-linux-gnu/{name}", f"usr/lib/aarch64-linux-gnu/{name}")
            _add_file(root, f"/lib/{name}", library)
            _add_arm64_libraries(root, library)


def _add_program(root: Path, program: Path) -> None:
    _add_file(root, f"/opt/bin/{program.name.removesuffix('.arm64')}", program)
    if ARM64_ROOTS:
        return _add_arm64_libraries(root, program)
    needed = subprocess.run(["ldd", program], check=True, capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", needed):
        _add_file(root, library, Path(library))


def _add_modules(root: Path, names: Iterable[str]) -> None:
    """Writes /modules/NAME, a script that loads the module after those that it needs."""
    packed = {file.name.split(".")[0].replace("-", "_"): file for file in KERNEL_DIR.rglob("*.ko*")}

    def add(name: str) -> list[str]:
        module = packed[name].read_bytes()
        if packed[name].suffix == ".xz":
            module = lzma.decompress(module)
        (root / "modules" / f"{name}.ko").write_bytes(module)
        depends = re.findall(rb"\0depends=([\w,-]*)", module)[0].decode().replace("-", "_")
        return [each for needed in depends.split(",") if needed for each in add(needed)] + [name]

    for name in names:
        steps = (f"[ -d /sys/module/{each} ] || insmod /modules/{each}.ko\n" for each in add(name))
        (root / "modules" / name).write_text("".join(steps))


def pack(folder: Path, programs: Iterable[Path], modules: Iterable[str], files: Files) -> Path:
    root = folder / "root"
    for name in ["dev", "etc", "mnt", "modules", "opt/busybox", "proc", "root", "run", "sys", "tmp", "var"]:
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    for name in "bin", "lib", "lib64", "sbin":
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")

    _add_file(root, "/opt/busybox/busybox", guest_file("bin/busybox"))
    _add_file(root, "/init", Path(__file__).with_name("init"))
    for program in programs:
        _add_program(root, program)
    _add_modules(root, modules)
    for path, content in files.items():
        _add_file(root, path, content)

    image = folder / "initramfs"
    with image.open("wb") as output:
        command = "find . | cpio --create --format=newc --owner=0:0 --quiet"
        subprocess.run(command, shell=True, check=True, cwd=root, stdout=output)
    return image
