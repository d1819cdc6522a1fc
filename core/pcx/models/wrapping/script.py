"""Takes a definition out of a script that would train, download or exit if it were imported."""

import ast
import dis
from collections.abc import Iterable, Iterator
from types import CodeType

_SCRIPT_CALLS = {
    "parse_args",
    "parse_known_args",
    "exit",
    "quit",
    "backward",
    "fit",
    "train",
    "main",
}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def is_script(tree: ast.Module) -> bool:
    """Whether it does a script's work outside `if __name__ == "__main__"`."""
    calls = (
        node.func
        for statement in tree.body
        if not isinstance(statement, _DEFINITIONS) and "__name__" not in _used(statement)
        for node in ast.walk(statement)
        if isinstance(node, ast.Call)
    )
    return any(ast.unparse(call).rpartition(".")[2] in _SCRIPT_CALLS for call in calls)


def needed_part(tree: ast.Module, names: Iterable[str]) -> ast.Module:
    """The statements that define these names, and all that those need in turn."""
    statements = [one for own in tree.body if not _is_main_guard(own) for one in _singly(own)]
    needed, kept = set(names), set[int]()
    while more := [n for n, own in enumerate(statements) if n not in kept and _serves(own, needed)]:
        kept.update(more)
        needed = needed.union(*(_used(statements[number]) for number in more))
    return ast.Module([statements[number] for number in sorted(kept)], [])


def _singly(statement: ast.stmt) -> list[ast.stmt]:
    """`import a, b` as two statements."""
    if not isinstance(statement, ast.Import):
        return [statement]
    return [ast.copy_location(ast.Import([alias]), statement) for alias in statement.names]


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test)


def _serves(statement: ast.stmt, needed: set[str]) -> bool:
    if isinstance(statement, ast.Expr):  # such as parser.add_argument(...)
        text = ast.unparse(statement)
        owner, _, rest = text.partition(".")
        return text.startswith("sys.path.") or (
            owner in needed and rest.startswith(("add_", "update"))
        )
    if isinstance(statement, ast.ImportFrom) and (
        statement.module == "__future__" or statement.names[0].name == "*"
    ):
        return True
    stored = {
        own.argval
        for own in dis.get_instructions(_compiled(statement))
        if own.opname == "STORE_NAME"
    }
    return bool(stored & needed) and not isinstance(statement, ast.For | ast.While)


def _used(statement: ast.stmt) -> set[str]:
    """The global names that it reads, which a function's own variables are not."""
    return {
        instruction.argval
        for code in _nested(_compiled(statement))
        for instruction in dis.get_instructions(code)
        if instruction.opname in ("LOAD_NAME", "LOAD_GLOBAL")
    }


def _compiled(statement: ast.stmt) -> CodeType:
    return compile(ast.Module([statement], []), "<script>", "exec")


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
