"""What a push must not do to a repo that exists."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from selftrain.errors import HubError, listing
from selftrain.manifest import FORMAT_VERSION, NAME, Manifest
from selftrain.publisher.remote import CONFIGS, Snapshot, look_up
from selftrain.publisher.runs import Configs, is_newer, run_changes
from selftrain.publisher.target import Target


@dataclass(frozen=True)
class Offer:
    """As much as is known of the build that would be pushed."""

    configs: Configs
    version: str  # of the package
    commits: bool  # whether the push is known to make a commit
    contents: Mapping[str, bytes] = field(default_factory=dict)  # its files, once there are any


def refuse_harm(head: Snapshot, target: Target, offer: Offer) -> None:
    """Raise HubError with every objection."""
    objections = []
    if target.private and not head.private:
        objections.append("it is public; drop --private, or make the repo private in its settings")
    if not target.overwrite and (losses := _losses(head, offer)):
        mend = (
            "Choose another --repo-id, or replace all that it holds with --overwrite (try --dry-run first)."
        )
        objections += [*losses[:-1], f"{losses[-1]}\n  {mend}"]
    tagged = look_up(head.api, head.repo_id, target.tag) if target.tag else None
    if tagged and (offer.commits or tagged.sha != head.sha):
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


def _losses(head: Snapshot, offer: Offer) -> list[str]:
    """What published work the push would, or might, destroy."""
    if not head.files or head.is_earlier_release:
        return []
    if head.manifest is None:
        return [f"it holds files, and no {NAME} from a selftrain build:{listing(sorted(head.files))}"]
    version = head.manifest.package_version
    if head.manifest.format_version > FORMAT_VERSION:
        return [f"its format is newer than this program; install selftrain {version}."]
    if head.configs is None:
        return [f"its {CONFIGS} is missing or unreadable, so the published runs are unknown."]
    losses, changes = [], run_changes(head.configs, offer.configs)
    if changes.lost:
        losses.append(f"this build lacks or changes published runs:{listing(changes.lost)}")
    if changes.remeasured and not is_newer(offer.version, than=version):
        losses.append(
            f"only a selftrain newer than {version} may measure its runs anew:{listing(changes.remeasured)}"
        )
    if edits := head.edits(offer.contents):
        losses.append(f"it was changed on the Hub since it was published:{listing(edits, len(edits))}")
    return losses
