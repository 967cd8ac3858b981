"""The difference between a build and a repo: files to add, change and delete."""

from dataclasses import dataclass
from difflib import unified_diff

from selftrain.errors import listing
from selftrain.progress import progress
from selftrain.publisher.remote import CARD, Snapshot


@dataclass(frozen=True)
class Plan:
    contents: dict[str, bytes]  # every file of the build
    add: list[str]
    change: list[str]
    delete: list[str]
    leave: list[str]  # in the repo, and written by no build

    @property
    def commits(self) -> bool:
        return bool(self.add or self.change or self.delete)

    def unmet(self, commit: Snapshot) -> list[str]:
        """The files in which `commit` is not what this plan should have produced."""
        wrong = [
            name
            for name, content in progress(self.contents.items(), "Verifying")
            if not commit.holds(name, content)
        ]
        return wrong + [name for name in self.delete if name in commit.files]

    def describe(self, most: int) -> str:
        """Name the first `most` files of each kind, and always all that are left."""
        groups = {"To add": self.add, "To change": self.change, "To delete": self.delete}
        lines = [f"{title} ({len(names)}):{listing(names, most)}" for title, names in groups.items() if names]
        lines = lines or ["The repo already holds this build, so there is nothing to commit."]
        if self.leave:
            lines.append(
                f"Left in place, though not part of this build:{listing(self.leave, len(self.leave))}"
            )
        return "\n".join(lines)


def make_plan(contents: dict[str, bytes], head: Snapshot | None, overwrite: bool) -> Plan:
    if head is None:
        return Plan(contents, add=sorted(contents), change=[], delete=[], leave=[])
    extra = head.files.keys() - contents.keys()
    delete = extra if overwrite else extra.intersection(head.manifest.files if head.manifest else ())
    return Plan(
        contents,
        add=sorted(contents.keys() - head.files.keys()),
        change=sorted(
            n for n in progress(contents, "Comparing") if n in head.files and not head.holds(n, contents[n])
        ),
        delete=sorted(delete),
        leave=sorted(extra - delete),
    )


def card_diff(plan: Plan, head: Snapshot | None) -> str:
    old = head.read(CARD) if head and CARD in head.files else b""
    before, after = (card.decode(errors="replace").splitlines() for card in (old, plan.contents[CARD]))
    diff = unified_diff(before, after, f"published/{CARD}", f"built/{CARD}", lineterm="")
    return "\n".join(diff) or "The card is unchanged."
