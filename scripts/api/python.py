"""Prints the Python package's public names with their signatures. It only parses, so it needs no framework."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "python" / "src"


def is_public(name: str) -> bool:
    return not name.startswith("_") or name.endswith("__")


def decorators(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> str:
    return "".join(f"@{ast.unparse(decorator)} " for decorator in node.decorator_list)


def signature(node: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    keyword = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    return f"{decorators(node)}{keyword} {node.name}({ast.unparse(node.args)}){returns}"


def members(node: ast.ClassDef) -> Iterator[str]:
    for member in node.body:
        if isinstance(member, ast.AnnAssign) and is_public(ast.unparse(member.target)):
            yield ast.unparse(member)
        elif isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef) and is_public(member.name):
            yield signature(member)
    stored = (it for it in ast.walk(node) if isinstance(it, ast.Attribute) and isinstance(it.ctx, ast.Store))
    yield from sorted({f".{it.attr}" for it in stored if ast.unparse(it.value) == "self" and is_public(it.attr)})


def describe(file: Path, name: str, seen: set[tuple[Path, str]]) -> Iterator[str]:
    if (file, name) in seen:
        return
    seen.add((file, name))
    for node in ast.parse(file.read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.level and any(alias.name == name for alias in node.names):
            module = file.parents[node.level - 1].joinpath(*(node.module or "__init__").split("."))
            yield from describe(module.with_suffix(".py"), name, seen)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name:
            yield signature(node)
        elif isinstance(node, ast.ClassDef) and node.name == name:
            bases = [ast.unparse(base) for base in node.bases]
            yield f"{decorators(node)}class {name}({', '.join(bases)})"
            yield from (f"  {member}" for member in members(node))
            for base in bases:
                yield from describe(file, base, seen)
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            yield ast.unparse(node)


def main() -> None:
    for file in sorted(SOURCE.rglob("__init__.py"), key=lambda path: path.parent.parts):
        for node in ast.parse(file.read_text("utf-8")).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                names = sorted(ast.literal_eval(node.value))
                seen: set[tuple[Path, str]] = set()
                lines = [f"{'.'.join(file.parent.relative_to(SOURCE).parts)}: {', '.join(names)}"]
                lines += [f"  {line}" for name in names for line in describe(file, name, seen)]
                sys.stdout.buffer.write(("\n".join(lines) + "\n").encode())


main()
