"""The Hub's own verdict on a card's metadata, whose schema is not public."""

import sys

from huggingface_hub import HfApi, get_session, hf_raise_for_status
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from selftrain.errors import HubError, listing
from selftrain.publisher.connection import call


def validate_card(api: HfApi, card: bytes) -> None:
    """Writes nothing. The client would ask only as it commits, after files are uploaded and tags are made."""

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
