"""What agents are told, as data files."""

from pathlib import Path


def prompt(name: str, **values: object) -> str:
    return (Path(__file__).parent / f"{name}.md").read_text().format(**values).strip()
