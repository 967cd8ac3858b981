"""Whether the user's token can publish to a target, found out without writing."""

from functools import partial

from huggingface_hub import HfApi

from selftrain.errors import HubError
from selftrain.publisher.connection import call
from selftrain.publisher.target import Target

_CANNOT_WRITE = ("read", "no_access")  # roles in an organisation
_GET_A_TOKEN = (
    "get a write token at https://huggingface.co/settings/tokens, then set HF_TOKEN or run `hf auth login`"
)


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
