"""No two source files use each other, and few know which system they are on.

Each `lib.rs`, `main.rs` or `mod.rs` with several modules states their order. A module may use only those
before it, and nothing that its parent defines, since the parent uses it.
"""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PLACES = "src", "macros/src", "bindings/*/src", "crates/*/src", "crates/gpu/*/src"
SOURCES = sorted(folder for place in PLACES for folder in ROOT.glob(place))
SENTENCE = "Each module uses only those before it:"


def code(file):
    """The file without its comments and tests."""
    text = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", file.read_text())[0]
    return re.sub(r"//.*|#\[cfg\(test\)\]\s*(pub\S* )?mod \w+;", "", text)


def expand(tree):
    """The paths in a tree such as `a::{b, c::{d as e, self}}`, each with the name that it brings in."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        items = (group[1] + item.strip() for item in group[2].split(",") if item.strip())
        tree = tree.replace(group[0], ",".join(items), 1)
    for item in tree.split(","):
        path, _, alias = item.strip().partition(" as ")
        parts = [part for part in path.split("::") if part != "self"]
        yield parts, alias or parts[-1]


def imports(text):
    return [item for tree in re.findall(r"\buse ([^;]+);", text) for item in expand(tree)]


def paths(file, module):
    """What the file names in its own crate, from the crate's root."""
    text = code(file)
    inline = re.findall(r"(?<![$\w:])((?:crate|super)(?:::\w+)+)", re.sub(r"\buse [^;]+;", "", text))
    for parts in [parts for parts, _ in imports(text)] + [path.split("::") for path in inline]:
        if parts[0] == "crate":
            yield parts[1:]
        elif parts[0] == "super":
            yield module[: len(module) - parts.count("super")] + parts[parts.count("super") :]


def home(name, parent, children):
    """The child that defines what the parent offers as `name`; "" for the parent; None for something else."""
    if name in children:
        return name
    for parts, alias in imports(code(parent)):
        if alias == name:
            return parts[0] if parts[0] in children else None
    definition = rf"\b(fn|struct|enum|trait|type|const|static|mod|macro_rules!) {re.escape(name)}\b"
    for child, files in children.items():
        if f"{child}::*" in code(parent) and any(re.search(definition, code(file)) for file in files):
            return child
    return "" if re.search(definition, code(parent)) else None


def module_of(file, source):
    parts = list(file.relative_to(source).with_suffix("").parts)
    return parts[:-1] if parts[-1] in ("lib", "main", "mod") else parts


def problems(source):
    for parent in sorted(source.rglob("*.rs")):
        children = {}
        for name in re.findall(r"\bmod (\w+);", code(parent)):
            files = [*parent.parent.glob(f"{name}.rs"), *parent.parent.glob(f"{name}/**/*.rs")]
            children[name] = files
        header = " ".join(re.findall(r"^//! ?(.*)", parent.read_text(), re.MULTILINE))
        order = re.findall(r"`(\w+)`", header.partition(SENTENCE)[2].partition(".")[0])
        if len(children) < 2:
            order = list(children)
        if sorted(order) != sorted(children):
            yield f"{parent}: `{SENTENCE} ...` must list {sorted(children)}"
            continue
        above = module_of(parent, source)
        for child, files in children.items():
            for file in files:
                for path in paths(file, module_of(file, source)):
                    if len(path) > len(above) and path[: len(above)] == above:
                        used = home(path[len(above)], parent, children)
                        if used == "" or used in order[order.index(child) + 1 :]:
                            yield f"{file}: uses {'::'.join(path)}, from {used or parent.name}"


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: str(source.relative_to(ROOT)))
def test_each_module_uses_only_those_before_it(source):
    assert sorted(set(problems(source))) == []


def test_a_circle_is_found(tmp_path):
    (tmp_path / "lib.rs").write_text(f"//! {SENTENCE} `a`, `b`.\nmod a;\nmod b;\nuse b::B;\nfn root() {{}}")
    (tmp_path / "a.rs").write_text("use crate::{B, b::{self as c}};")
    (tmp_path / "b.rs").write_text("use super::a; fn f() { crate::root() }")
    found = [problem.partition(": ")[2] for problem in problems(tmp_path)]
    assert found == ["uses B, from b", "uses b, from b", "uses root, from lib.rs"]


def test_only_sys_modules_and_the_roots_that_choose_them_ask_for_a_system():
    asks = r"cfg(_attr|!)?\s*\([^\]]*?\b(target_(os|env|family|vendor)|unix|windows|rangemark_posix)\b"
    uses = r"\bstd::os::(unix|windows|fd)\b|\bwindows_sys\b"
    found = set()
    for source in SOURCES:
        for file in source.rglob("*.rs"):
            is_sys = "sys" in file.relative_to(source).parts
            if not is_sys and file.name != "lib.rs" and re.search(asks, code(file)):
                found.add(file)
            if (
                not is_sys
                and source.parent.name != "sampler"
                and source.parts[-3] != "gpu"
                and re.search(uses, code(file))
            ):
                found.add(file)
    assert found == set()
    assert re.search(asks, code(ROOT / "crates/recorder/src/sys/mod.rs"))
