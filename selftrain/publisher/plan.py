"""What a push would do to a repo's runs, files and tags, and why it may be refused. Nothing here writes."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import unified_diff
from functools import partial
from typing import NamedTuple

from huggingface_hub import HfApi, get_session, hf_raise_for_status
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from packaging.version import InvalidVersion, Version
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from selftrain.configs import MEASUREMENT, parse_config
from selftrain.errors import HubError, InputError, listing
from selftrain.manifest import FORMAT_VERSION, NAME, Manifest
from selftrain.progress import progress
from selftrain.publisher.connection import call
from selftrain.publisher.remote import CARD, CONFIGS, NAME_PATTERN, Snapshot, check_repo_id, look_up

EARLIER_RELEASE = "earlier-release"
# The scripts and plots that the earlier release's card lists. If left, they would seem to belong to our data.
_EARLIER_FILES = re.compile(r"(linear_selftrain|run_synthetic|validate_theory)\.py|plots/[^/]+\.png")
SOURCE = "source/"  # most of a build's files are in this folder

_TAG = re.compile(rf"(?!.*(\.\.|\.lock$)){NAME_PATTERN}", re.ASCII)
# The branch, the tags that a push makes itself, and what would be read as a commit.
_RESERVED = re.compile(r"main|HEAD|earlier-release.*|data-[0-9a-f]{12}|[0-9a-f]{40}")
_CANNOT_WRITE = ("read", "no_access")  # roles in an organisation
_GET_A_TOKEN = (
    "get a write token at https://huggingface.co/settings/tokens, then set HF_TOKEN or run `hf auth login`"
)

Run = Mapping[str, object]
Configs = Mapping[str, Run]


@dataclass(frozen=True)
class Target:
    """Where and how to push. Making one raises InputError if the repo id or the tag cannot be used."""

    repo_id: str
    private: bool = False
    create_pr: bool = False
    dry_run: bool = False
    overwrite: bool = False
    tag: str | None = None
    has_only: bool = False  # whether --only picked the runs

    def __post_init__(self) -> None:
        check_repo_id(self.repo_id)
        if self.tag is None:
            return
        if not _TAG.fullmatch(self.tag) or _RESERVED.fullmatch(self.tag):
            raise InputError(f"--tag {self.tag!r} is malformed or reserved; choose a name such as v1.0")
        if self.create_pr:
            raise InputError("--tag cannot go with --create-pr; merge the pull request, then push with --tag")


class RunChanges(NamedTuple):
    """How a build's runs differ from the published ones. Each line has a run's id, and any changed fields."""

    added: list[str]
    remeasured: list[str]  # the same setting, with other trials, seed, engine and the like
    redefined: list[str]
    dropped: list[str]

    def describe(self) -> str:
        groups = {
            "Runs added": self.added,
            "Runs measured anew": self.remeasured,
            "Runs redefined": self.redefined,
            "Runs dropped": self.dropped,
        }
        lines = [f"{title} ({len(runs):,}):{listing(runs)}" for title, runs in groups.items() if runs]
        return "\n".join(lines) or "No run is added, changed or dropped."


def run_changes(published: Configs, built: Configs) -> RunChanges:
    added = [run_id for run_id in built if run_id not in published]
    changes = RunChanges(added, remeasured=[], redefined=[], dropped=[])
    for run_id, old in published.items():
        if run_id not in built:
            changes.dropped.append(run_id)
        elif fields := _differing(old, built[run_id]):
            if setting := [field for field in fields if field not in MEASUREMENT]:
                changes.redefined.append(f"{run_id}: {', '.join(setting)}")
            else:
                changes.remeasured.append(f"{run_id}: {', '.join(fields)}")
    return changes


def is_newer(version: str, than: str) -> bool:
    try:
        return Version(version) > Version(than)
    except InvalidVersion:
        return False


def _differing(old: Run, new: Run) -> list[str]:
    if old == new:
        return []
    old = _with_defaults(old, parse_config(new))
    return [field for field in {**old, **new} if old.get(field) != new.get(field)]


def _with_defaults(published: Run, built: BaseModel) -> Run:
    """Add, at any depth, the fields of `built` that an older release did not have.

    `published` is never validated, as today's rules may refuse what that release accepted.
    """
    filled = dict(published)
    for name, declared in type(built).model_fields.items():
        old, new = published.get(name), getattr(built, name)
        if name not in published and not declared.is_required():
            filled[name] = to_jsonable_python(declared.default)
        elif isinstance(old, dict) and isinstance(new, BaseModel):
            filled[name] = _with_defaults(old, new)
    return filled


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

    def describe(self) -> str:
        lines = []
        for title, names in {"Files to add": self.add, "Files to change": self.change}.items():
            shown = [name for name in names if not name.startswith(SOURCE)]
            if len(shown) < len(names):
                shown.append(f"{len(names) - len(shown)} in {SOURCE}")
            if shown:
                lines.append(f"{title} ({len(names)}):{listing(shown, len(shown))}")
        if self.delete:
            lines.append(f"Files to delete ({len(self.delete)}):{listing(self.delete, len(self.delete))}")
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
    if overwrite:
        delete = extra
    elif head.is_earlier_release:
        delete = set(filter(_EARLIER_FILES.fullmatch, extra))
    else:
        delete = extra.intersection(head.manifest.files if head.manifest else ())
    return Plan(
        contents,
        add=sorted(contents.keys() - head.files.keys()),
        change=sorted(
            n for n in progress(contents, "Comparing") if n in head.files and not head.holds(n, contents[n])
        ),
        delete=sorted(delete),
        leave=sorted(extra - delete),
    )


def card_diff(published: bytes, built: bytes) -> str:
    before, after = (card.decode(errors="replace").splitlines() for card in (published, built))
    diff = unified_diff(before, after, f"published/{CARD}", f"built/{CARD}", lineterm="")
    return "\n".join(diff) or "The card is unchanged."


def missing_tags(head: Snapshot | None, *tags: str | None) -> list[str]:
    wanted = [tag for tag in tags if tag]
    if head is None:  # a repo that is yet to be made has no tags
        return wanted
    return [tag for tag in wanted if not look_up(head.api, head.repo_id, tag)]


def tag_owed_to(head: Snapshot) -> str | None:
    """The tag that the release now on main should have and lacks."""
    if head.is_earlier_release:
        tagged = look_up(head.api, head.repo_id, EARLIER_RELEASE)
        if tagged is None:
            return EARLIER_RELEASE
        later = f"{EARLIER_RELEASE}-{head.sha[:7]}"  # it was edited after it was tagged
        return later if tagged.sha != head.sha and missing_tags(head, later) else None
    if head.manifest and missing_tags(head, head.manifest.release) and head.has_data_of(head.manifest):
        return head.manifest.release
    return None


def check_access(api: HfApi, target: Target, exists: bool) -> None:
    repo_id = target.repo_id
    if not api.token:
        raise HubError(f"cannot push to {repo_id}: no token was found; {_GET_A_TOKEN}")
    user = call(api, "checking the token", api.whoami)
    if user.get("auth", {}).get("accessToken", {}).get("role") == "read":
        raise HubError(f"cannot push to {repo_id}: the token is read-only; {_GET_A_TOKEN}")
    if not exists:
        orgs = [org["name"] for org in user.get("orgs", []) if org.get("roleInOrg") not in _CANNOT_WRITE]
        owners = [user["name"], *orgs]
        if repo_id.split("/")[0].lower() not in map(str.lower, owners):
            raise HubError(
                f"cannot create {repo_id}: the token writes only under {', '.join(owners)}; "
                f"use the owner's token, or --repo-id {owners[0]}/{repo_id.split('/')[1]}"
            )
    elif not target.create_pr:  # anyone may open a pull request
        check = partial(api.auth_check, repo_id, repo_type="dataset", write=True)
        call(api, f"checking write access to {repo_id}", check)


def validate_card(api: HfApi, card: bytes) -> None:
    """Ask the Hub whether it accepts the card's metadata. This writes nothing.

    The client itself would ask only as it commits, after files are uploaded and tags are made.
    """

    def ask() -> dict[str, list[dict[str, str]]]:
        response = get_session().post(
            f"{api.endpoint}/api/validate-yaml",
            json={"content": card.decode(), "repoType": "dataset"},
            headers=build_hf_headers(token=api.token),
        )
        if response.status_code != 400 or not response.json().get("errors"):
            hf_raise_for_status(response)
        return dict(response.json())

    verdict = call(api, "validating the card", ask)
    errors, warnings = (
        [item["message"] for item in verdict.get(kind, [])] for kind in ("errors", "warnings")
    )
    if errors:
        raise HubError(f"the Hub rejects the card's metadata, so nothing was written to it:{listing(errors)}")
    if warnings:
        print(f"The Hub warns of the card's metadata:{listing(warnings)}", file=sys.stderr)


@dataclass(frozen=True)
class Offer:
    """The build that would be pushed, as far as it is known. Before computing, it has no files."""

    configs: Configs
    version: str  # of the package
    commits: bool  # whether the push is known to make a commit
    contents: Mapping[str, bytes] = field(default_factory=dict)  # its files, once there are any


def refuse_harm(head: Snapshot, target: Target, offer: Offer) -> None:
    """Raise HubError, with every reason, if this push should be refused."""
    objections = []
    if target.private and not head.private:
        objections.append("it is public; drop --private, or make the repo private in its settings")
    if not target.overwrite and (losses := _losses(head, offer)):
        drops_runs = not set(head.configs or {}).issubset(offer.configs)
        fix = "Leave out --only. Or choose" if target.has_only and drops_runs else "Choose"
        fix += " another --repo-id, or replace all that it holds with --overwrite (try --dry-run first)."
        objections += [*losses[:-1], f"{losses[-1]}\n  {fix}"]
    tagged = look_up(head.api, head.repo_id, target.tag) if target.tag else None
    if tagged and (offer.commits or tagged.sha != head.sha):
        objections.append(f"{target.tag} already names commit {tagged.sha[:7]}; choose another --tag")
    if objections:
        raise HubError("\n".join(f"refusing to push to {head.repo_id}: {text}" for text in objections))


def refuse_false_citation(head: Snapshot, build: Manifest) -> None:
    """Refuse the push if the release tag, which the card cites, already names other data."""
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
    if changes.dropped:
        losses.append(f"published runs would be dropped:{listing(changes.dropped)}")
    if changes.redefined:
        losses.append(f"published runs would be redefined:{listing(changes.redefined)}")
    if changes.remeasured and not is_newer(offer.version, than=version):
        losses.append(
            f"only a selftrain newer than {version} may measure its runs anew:{listing(changes.remeasured)}"
        )
    if edits := head.edits(offer.contents):
        losses.append(f"it was changed on the Hub since it was published:{listing(edits, len(edits))}")
    return losses
