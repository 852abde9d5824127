"""Read text files, and write them so that a failure leaves the earlier file whole."""

import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path

from mlntools.errors import Location, MlnError, did_you_mean
from mlntools.syntax import tokens

PathLike = str | os.PathLike[str]

_COMMENT = re.compile(rf"({tokens.STRING})|//[^\n]*|(/\*(?s:.*?)(?:\*/|\Z))")


def read_text(path: PathLike, cause: Location | None = None) -> str:
    """The text of a file. `cause` is the line that names it."""
    try:
        text = Path(path).read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise MlnError("this is not UTF-8 text; save the file as UTF-8", Location(str(path), line)) from None
    except OSError as error:
        hint = did_you_mean(Path(path).name, (other.name for other in Path(path).parent.glob("*")))
        raise MlnError(f"cannot read {path}: {error.strerror}{hint}", cause) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise MlnError("this line holds a zero byte; save the file as UTF-8", Location(str(path), line))
    return text


def without_comments(text: str, file: str) -> str:
    """The text with its comments blanked, so that lines and columns keep their numbers."""

    def blanked(found: re.Match[str]) -> str:
        if not (block := found[2]):
            return found[1] or ""
        if len(block) < 4 or not block.endswith("*/"):
            line = text.count("\n", 0, found.start()) + 1
            raise MlnError("this comment has no closing */", Location(file, line))
        return re.sub(".", " ", block)

    return _COMMENT.sub(blanked, text) if "/" in text else text


def check_output(paths: Iterable[PathLike], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace another file in use."""
    taken = {_identity(source): "an input" for source in inputs}
    for path in (path for path in paths if not _is_stream(path)):
        target = Path(os.path.realpath(path))
        if target.is_dir():
            raise MlnError(f"cannot write {path}: it is a folder")
        if not target.parent.is_dir():
            raise MlnError(f"cannot write {path}: the folder {Path(path).parent} does not exist")
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise MlnError(f"cannot write {path}: permission denied")
        if use := taken.get(_identity(path)):
            raise MlnError(f"cannot write {path}: it is also {use}. Choose another name")
        taken[_identity(path)] = "another output"


def _identity(path: PathLike) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return found.st_dev, found.st_ino


def write_file(path: PathLike, content: str | bytes) -> None:
    """Write beside the target, then rename. Devices and pipes are written directly."""
    data = content.encode() if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:100]}.{os.getpid()}.tmp")
    try:
        if _is_stream(path):
            with open(path, "ab") as stream:
                stream.write(data)
            return
        try:
            temporary.write_bytes(data)
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise MlnError(f"cannot write {path}: {error.strerror}") from None


def _is_stream(path: PathLike) -> bool:
    special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return special or os.fspath(path) in ("/dev/stdout", "/dev/stderr")
