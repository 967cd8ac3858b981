"""The steps of a push, in order."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from huggingface_hub import HfApi

from selftrain import __version__
from selftrain.errors import HubError, listing
from selftrain.manifest import NAME, Manifest
from selftrain.progress import meter
from selftrain.publisher.connection import call, connect
from selftrain.publisher.drift import describe_drift
from selftrain.publisher.plan import (
    Configs,
    Offer,
    Plan,
    Target,
    card_diff,
    check_access,
    make_plan,
    missing_tags,
    refuse_false_citation,
    refuse_harm,
    run_changes,
    tag_owed_to,
    validate_card,
)
from selftrain.publisher.remote import CARD, CONFIGS, Snapshot, look_up
from selftrain.publisher.writing import commit, create_tag, upload


def preflight(target: Target, configs: Configs) -> None:
    """Raise every refusal that can be known before `configs` is computed. Writes nothing."""
    with connect() as api:
        if head := _open(api, target):
            refuse_harm(head, target, Offer(configs, __version__, commits=head.configs != configs))


def publish(folder: Path, target: Target) -> None:
    """Push the files that the manifest in `folder` lists, and the manifest, as one commit."""
    build = Manifest.read(folder)
    if altered := build.altered(folder):
        raise HubError(
            f"refusing to push {folder}; build again, as these files have changed:{listing(altered)}"
        )
    contents = {name: (folder / name).read_bytes() for name in [*build.files, NAME]}
    with connect() as api:
        head = _open(api, target)
        validate_card(api, contents[CARD])
        if head is None and not target.dry_run:
            head = _create(api, target)
        plan = make_plan(contents, head, target.overwrite)
        configs = json.loads(contents[CONFIGS])
        if head:
            refuse_harm(head, target, Offer(configs, build.package_version, plan.commits, contents))
            refuse_false_citation(head, build)
        if target.dry_run:
            print(f"Dry run: nothing is written to {target.repo_id}.")
        published = head.configs if head else None
        changes = run_changes(published or {}, configs)
        print(changes.describe())
        old = head.manifest if head else None
        if head and old and old.release != build.release and not any(changes) and head.has_data_of(old):
            print(describe_drift(head, old, build, contents))
        new_tags = [] if target.create_pr else missing_tags(head, build.release, target.tag)
        old_tag = tag_owed_to(head) if head else None
        old_tag = None if old_tag in new_tags else old_tag
        if head and not target.dry_run:
            _push(head, plan, target, f"Publish {build.release}", old_tag, new_tags)
        else:
            _preview(head, plan, old_tag, new_tags)


def _open(api: HfApi, target: Target) -> Snapshot | None:
    head = look_up(api, target.repo_id)
    if not target.dry_run:
        check_access(api, target, exists=head is not None)
    return head


def _create(api: HfApi, target: Target) -> Snapshot:
    private = target.private or None  # None leaves it to the owner's default
    create = partial(api.create_repo, target.repo_id, repo_type="dataset", private=private, exist_ok=True)
    url = call(api, f"creating {target.repo_id}", create)
    if (head := look_up(api, target.repo_id)) is None:
        raise HubError(f"this token cannot see {target.repo_id}; use one that may read and write it")
    print(f"Created {url}")
    return head


def _preview(head: Snapshot | None, plan: Plan, old_tag: str | None, new_tags: list[str]) -> None:
    if head is None:
        print("The repo would be created, unless it exists and is hidden from you.")
    if old_tag:
        print(f"The present release would be tagged {old_tag}.")
    print(
        f"This build would be tagged {' and '.join(new_tags)}." if new_tags else "This build gets no new tag."
    )
    print(plan.describe())
    if head and CARD in head.files:
        print(card_diff(head.read(CARD), plan.contents[CARD]))


def _push(
    head: Snapshot, plan: Plan, target: Target, title: str, old_tag: str | None, new_tags: list[str]
) -> None:
    print(plan.describe())
    with _if_it_fails("Nothing was committed."):
        additions = upload(head, plan, target.create_pr)
        try:
            if old_tag:
                create_tag(head, old_tag)
        except HubError as error:
            if not target.create_pr:  # the author of a pull request may have no right to tag
                raise
            print(f"{error}\nThe repo's owner should tag {head.sha} as {old_tag} before merging.")
    if plan.commits:
        with (
            _if_it_fails("A commit lands whole or not at all. Push again: it does only what remains."),
            meter("Committing"),
        ):
            head, pull_request = commit(head, plan, additions, title, target.create_pr)
        with _if_it_fails(f"The commit {head.url} landed, but is unverified and untagged. Push again."):
            if unmet := plan.unmet(head):
                where = pull_request or head.repo_id
                raise HubError(
                    f"{where} is only partly updated; push with --overwrite to fix these:{listing(unmet)}"
                )
        if pull_request:
            print(f"Pull request: {pull_request}\nOnce it is merged, push again to tag the release.")
    print(f"Verified {len(plan.contents)} files at {head.url}")
    with _if_it_fails(f"The dataset is complete at {head.url}, but lacks a tag. Push again to add it."):
        for tag in new_tags:
            create_tag(head, tag)


@contextmanager
def _if_it_fails(state: str) -> Iterator[None]:
    """If the block fails, add `state` to the error, to say what the repo now holds."""
    try:
        yield
    except HubError as error:
        raise HubError(f"{error}\n{state}") from None
