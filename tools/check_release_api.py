"""Fails if an API snapshot lacks or changes anything that the release's snapshot has.

Usage: check_release_api.py RELEASE_FOLDER TODAY_FOLDER
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


def split_outside_brackets(text: str, separator: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for token in re.finditer(r"->|[<>()\[\]]|" + re.escape(separator), text):
        if token[0] == separator and depth == 0:
            parts.append(text[start : token.start()])
            start = token.end()
        depth += (token[0] in "<([") - (token[0] in ">)]")
    return [*parts, text[start:]]


@dataclass(frozen=True)
class RustItem:
    """A line of the snapshot, split into what must stay and what may become more generous."""

    line: str
    signature: str
    is_const: bool
    conditions: frozenset[str]
    is_sealed: bool
    supertraits: frozenset[str]

    @staticmethod
    def parse(line: str) -> "RustItem":
        signature, _, where = line.replace("pub const fn ", "pub fn ").partition(" where ")
        bounds: list[str] = []
        if signature.startswith("pub trait "):
            signature, *rest = split_outside_brackets(signature, ": ")
            bounds = [bound for text in rest for bound in split_outside_brackets(text, " + ")]
        # A supertrait without a path is private. It seals the trait, and its name is no API.
        public = frozenset(bound for bound in bounds if re.match(r"\w+::|'", bound))
        conditions = frozenset(split_outside_brackets(where, ", ")) - {""}
        return RustItem(
            line, signature, "pub const fn " in line, conditions, len(public) < len(bounds), public
        )

    def serves_users_of(self, old: "RustItem") -> bool:
        if old.is_sealed:
            keeps_supertraits = self.supertraits >= old.supertraits
        else:
            keeps_supertraits = self.supertraits == old.supertraits and not self.is_sealed
        return keeps_supertraits and self.is_const >= old.is_const and self.conditions <= old.conditions


def rust_breaks(old: list[str], new: list[str]) -> Iterator[str]:
    today: dict[str, list[RustItem]] = {}
    for item in map(RustItem.parse, new):
        today.setdefault(item.signature, []).append(item)
    for item in map(RustItem.parse, old):
        # Nobody depends on the absence of an auto trait.
        is_negative = item.line.startswith("impl") and " !core::" in item.line
        if not is_negative and not any(own.serves_users_of(item) for own in today.get(item.signature, [])):
            yield f"removed or changed: {item.line}"

    exhaustive = tuple(f"pub {found[1]}::" for line in old if (found := re.match(r"pub enum ([\w:]+)", line)))
    yield from (
        f"added to an exhaustive enum: {line}"
        for line in new
        if line.startswith(exhaustive) and line not in old
    )


def c_declarations(header: list[str]) -> set[str]:
    """Each constant, function and whole struct, on one line."""
    constants = {line for line in header if line.startswith("#define ")}
    code = " ".join(line for line in header if not line.startswith("#") and line not in ('extern "C" {', "}"))
    statements = re.findall(r"(?:[^;{]|\{[^}]*\})+;", code)
    stable = {line for line in constants if not line.startswith("#define LOSSKIT_VERSION_NUMBER ")}
    return stable | {" ".join(statement.split()) for statement in statements}


def c_serves_users_of(new: str, old: str) -> bool:
    """A struct that begins with `size` may gain fields at its end."""
    fields, brace, name = old.partition("}")
    may_grow = "{ size_t size;" in fields
    return new == old or (may_grow and new.startswith(fields) and new.endswith(brace + name))


def breaks(release: Path, today: Path) -> Iterator[str]:
    def both(*names: str) -> tuple[list[str], list[str]]:
        old, new = (
            [line for name in names for line in (folder / name).read_text().splitlines()]
            for folder in (release, today)
        )
        return old, new

    # An item may move into the core, but not out of it.
    yield from rust_breaks(*both("rust-core.txt"))
    yield from rust_breaks(*both("rust-core.txt", "rust-with-features.txt"))
    old, new = both("features.txt")
    yield from (f"removed feature: {line}" for line in old if line not in new)
    released, declared = map(c_declarations, both("losskit.h"))
    yield from (
        f"removed or changed in C: {line}"
        for line in sorted(released)
        if not any(c_serves_users_of(own, line) for own in declared)
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    if found := dict.fromkeys(breaks(Path(sys.argv[1]), Path(sys.argv[2]))):
        sys.exit("\n".join([*found, "These break programs that were written against the release."]))
