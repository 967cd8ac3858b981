"""What a push must not do to a repo that exists."""

from collections.abc import Mapping

from selftrain.errors import HubError, listing
from selftrain.manifest import FORMAT_VERSION, NAME, Manifest
from selftrain.publisher.remote import CONFIGS, Snapshot, look_up
from selftrain.publisher.target import Target

Configs = Mapping[str, Mapping[str, object]]


def refuse_harm(head: Snapshot, target: Target, configs: Configs, commits: bool) -> None:
    """Raise HubError with every objection. `commits` says whether the push is known to make a commit."""
    objections = []
    if target.private and not head.private:
        objections.append("it is public; drop --private, or make the repo private in its settings")
    if not target.overwrite and (loss := _loss(head, configs)):
        objections.append(
            f"{loss}\n  Choose another --repo-id, or replace all that it holds with --overwrite."
        )
    tagged = look_up(head.api, head.repo_id, target.tag) if target.tag else None
    if tagged and (commits or tagged.sha != head.sha):
        objections.append(f"{target.tag} already names commit {tagged.sha[:7]}; choose another --tag")
    if objections:
        raise HubError("\n".join(f"refusing to push to {head.repo_id}: {text}" for text in objections))


def refuse_false_citation(head: Snapshot, build: Manifest) -> None:
    """The card cites the release tag, so one that exists must lead to this data."""
    tagged = look_up(head.api, head.repo_id, build.release)
    if tagged and not tagged.has_data_of(build):
        raise HubError(
            f"refusing to push to {head.repo_id}: the card cites the tag {build.release}, which names other "
            f"data at {tagged.url}; delete that tag"
        )


def _loss(head: Snapshot, configs: Configs) -> str | None:
    """What published work the push would, or might, destroy."""
    if not head.files or head.is_earlier_release:
        return None
    if head.manifest is None:
        return f"it holds files, and no {NAME} from a selftrain build:{listing(sorted(head.files))}"
    if head.manifest.format_version > FORMAT_VERSION:
        return f"its format is newer than this program; install selftrain {head.manifest.package_version}."
    if head.configs is None:
        return f"its {CONFIGS} is missing or unreadable, so the published runs are unknown."
    lost = []
    for run_id, old in head.configs.items():
        if (new := configs.get(run_id)) is None:
            lost.append(f'run "{run_id}" would be dropped')
        elif fields := [field for field in {**old, **new} if old.get(field) != new.get(field)]:
            lost.append(f'run "{run_id}" would be redefined: {", ".join(fields)}')
    return f"this build lacks or changes published runs:{listing(lost)}" if lost else None
