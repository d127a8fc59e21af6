"""Fails unless the firmware `whole_api` called every public function of the core.

Reads that program's output on standard input. Each line "called NAME" has the compiler's name for a
function that it called through a hidden pointer, so that the link covers any arguments.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

API = Path(__file__).parent.parent / "api"


class Function(NamedTuple):
    module: str
    """The first module of the path, or "" at the crate's root."""
    item: str
    """The type, or the function itself if it is free, or "" for a method as its trait declares it."""
    trait: str
    method: str

    def __str__(self) -> str:
        path = "::".join(filter(None, ["losskit", self.module, self.item or self.trait, self.method]))
        return f"{path} (of {self.trait})" if self.item and self.trait else path


def without_generics(text: str) -> str:
    text, count = re.subn(r"(?<=\w)<[^<>]*>", "", text.replace("->", ""))
    return without_generics(text) if count else text


def locate(path: str) -> tuple[str, str]:
    """The first module of a path, and its last name."""
    _, *modules, name = path.split("::")
    return modules[0] if modules else "", name


def public_functions(snapshot: Iterable[str]) -> Iterator[Function]:
    trait, is_declaration = "", False
    for line in map(without_generics, snapshot):
        if line.startswith(("impl", "pub trait ")):
            named = re.search(r"(\w+) for |^pub trait (?:\w+::)+(\w+)", line)
            trait, is_declaration = named[1] or named[2] if named else "", line.startswith("pub")
        elif found := re.match(r"pub (?:const )?fn ([\w:]+)::(\w+)\(", line):
            owner, name = found.groups()
            if not re.search(r"::[A-Z]\w*$", owner):
                yield Function(*locate(f"{owner}::{name}"), "", "")
            elif is_declaration:
                yield Function("", "", trait, name)
            else:
                yield Function(*locate(owner), trait, name)


def called_functions(name: str) -> Iterator[Function]:
    """What a call covers, by the module that defines it, which need not be the public one."""
    name = without_generics(name)
    if found := re.search(r"<(?:impl )?(?:(.+) as (.+)|(.+) for (.+)|(.+))>::(\w+)$", name):
        owner, trait = found[1] or found[4] or found[5], (found[2] or found[3] or "").split("::")[-1]
        yield Function("", "", trait, found[6])
        if owner.startswith("losskit::"):
            yield Function(*locate(owner), trait, found[6])
    elif found := re.fullmatch(r"(losskit::.*\b[A-Z]\w*)::(\w+)", name):
        yield Function(*locate(found[1]), "", found[2])
    elif name.startswith("losskit::"):
        yield Function(*locate(name), "", "")


def uncalled(public: set[Function], names: Iterable[str]) -> set[Function]:
    homes: dict[str, set[str]] = {}
    for function in public:
        homes.setdefault(function.item, set()).add(function.module)
    missing = set(public)
    for function in (function for name in names for function in called_functions(name)):
        modules = homes.get(function.item, set())
        # Namesakes such as `loss::Hinge` and `adversarial::Hinge` are told apart by their module.
        module = min(modules) if len(modules) == 1 else function.module if function.module in modules else ""
        missing.discard(function._replace(module=module))
    return missing


def main() -> None:
    public = set(public_functions((API / "rust-core.txt").read_text().splitlines()))
    # The firmware also switches on the feature `half`.
    with_features = (API / "rust-with-features.txt").read_text().splitlines()
    public.update(public_functions(line for line in with_features if "half::" in line))
    names = {line.removeprefix("called ").strip() for line in sys.stdin if line.startswith("called ")}
    if missing := uncalled(public, names):
        sys.exit(
            "\n".join(["examples/firmware/src/bin/whole_api does not call:", *sorted(map(str, missing))])
        )
    print(f"all {len(public)} public functions of the core are called")


if __name__ == "__main__":
    main()
