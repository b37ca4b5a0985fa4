"""What a reader is given."""

import json
from dataclasses import dataclass

from longmix.errors import InputError
from longmix.schemas.dataset import ReadOptions


@dataclass(frozen=True)
class Source:
    """The unpacked bytes of a file, with the options and the size limit that apply to them."""

    content: bytes
    options: ReadOptions
    max_bytes: int

    def text(self) -> str:
        encoding = self.options.encoding or json.detect_encoding(self.content)
        try:
            return self.content.decode(encoding).removeprefix("\ufeff")
        except LookupError:
            raise InputError("invalid_encoding", f"'{encoding}' is no known `encoding`. Try `cp1252`.") from None
        except UnicodeDecodeError as error:
            line = self.content.count(b"\n", 0, error.start) + 1
            raise wrong_encoding(f"Line {line}", encoding) from None

    def utf8(self) -> bytes:
        """The text as UTF-8. Plain ASCII, which most large files are, is not copied."""
        is_plain = self.options.encoding is None and self.content.isascii() and b"\0" not in self.content[:4]
        return self.content if is_plain else self.text().encode()


def wrong_encoding(place: str, encoding: str) -> InputError:
    return InputError(
        "invalid_encoding",
        f"{place} holds bytes that are not {encoding.upper()} text. Set the upload option `encoding`: "
        "for files from Windows in western languages, it is `cp1252`.",
    )
