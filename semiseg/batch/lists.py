"""Text files that users write: a list of inputs, and the text of a table."""

from pathlib import Path

from semiseg.errors import SemiSegError, about

MAX_TEXT_BYTES = 100_000_000


def read_text(path: Path) -> str:
    with about(path), path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)
        if len(content) > MAX_TEXT_BYTES:
            raise SemiSegError(f"it is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB")
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise SemiSegError('it is not UTF-8 text; save it as "CSV UTF-8" or as UTF-8 text') from error


def read_list(path: Path) -> list[Path]:
    """An input a line, relative to the list's folder. Spreadsheets and Windows put quotes round a path."""
    lines = [line.strip() for line in read_text(path).splitlines()]
    names = [line[1:-1].replace('""', '"').strip() if line[:1] == line[-1:] == '"' else line for line in lines]
    if any("\0" in name for name in names) or not any(names):
        raise SemiSegError(f"{path} names no input; it must be UTF-8 text with a path on each line")
    return [path.parent / name for name in names if name]
