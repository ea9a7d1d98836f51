"""Repositories on the Hugging Face Hub, through huggingface_hub's session but with requests of our own.

Its file system keeps listings for good, lists a whole folder to describe one file, and repeats requests itself.
"""

from __future__ import annotations

import posixpath
import urllib.parse
from typing import Any

from headrace import _core
from headrace._io import any_store, stores, waiting, web


def _blob_of(response: Any) -> str:
    """The hash of the file that was sent. For a large file, the Hub's redirection has it."""
    answers = [*response.history, response]
    linked = (answer.headers["X-Linked-ETag"] for answer in answers if "X-Linked-ETag" in answer.headers)
    return str(next(linked, response.headers.get("ETag", ""))).removeprefix("W/").strip('"')


class HubLocation(any_store.SharedClientLocation):
    protocols = ("hf",)
    variables = ("HF_",)
    is_object_store = True

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.path = self.system._strip_protocol(url)

    def _make_client(self) -> Any:
        import fsspec

        return fsspec.filesystem("hf", skip_instance_cache=True)

    def _resolve(self) -> Any:
        """The repository, the revision and the path in it. Only the first call for each revision asks the Hub."""
        with waiting.exclusively(HubLocation):
            try:
                return self.system.resolve_path(self.path)
            except FileNotFoundError:
                self.system.invalidate_cache()  # It would remember the refusal.
                raise

    def _request(self, method: str, url: str, headers: dict[str, str] | None = None, **keywords: Any) -> Any:
        from huggingface_hub import constants, utils

        _core.check_still_wanted()
        headers = utils.build_hf_headers(token=self.system.token) | (headers or {})
        timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
        response = utils.get_session().request(method, url, headers=headers, timeout=timeout, **keywords)
        utils.hf_raise_for_status(response)
        return response

    def _api(self, place: Any, action: str) -> str:
        revision = urllib.parse.quote(place.revision, safe="")
        return f"{self.system.endpoint}/api/{place.repo_type}s/{place.repo_id}/{action}/{revision}"

    def info(self) -> stores.Info:
        place = self._resolve()
        if not place.path_in_repo:
            return stores.DIRECTORY
        entries = self._request("POST", self._api(place, "paths-info"), data={"paths": [place.path_in_repo]}).json()
        entry = next((entry for entry in entries if entry["path"] == place.path_in_repo), None)
        if entry is None:
            raise FileNotFoundError
        if entry["type"] != "file":
            return stores.DIRECTORY
        return stores.Info(entry["size"], version=(entry.get("lfs") or entry)["oid"])

    def names(self) -> list[str]:
        place = self._resolve()
        page = f"{self._api(place, 'tree')}/{urllib.parse.quote(place.path_in_repo, safe='')}".rstrip("/")
        entries = []
        while page:
            response = self._request("GET", page)
            entries += [entry for entry in response.json() if entry["path"] != place.path_in_repo]
            page = response.links.get("next", {}).get("url")
        if not entries and place.path_in_repo:  # Git has no empty folders.
            raise NotADirectoryError
        return [posixpath.basename(entry["path"]) + "/" * (entry["type"] != "file") for entry in entries]

    def fetch(self, transfer: stores.Transfer) -> None:
        if transfer.end is None:
            transfer.add(self._get(None).content)
        for start, end in transfer.spans():
            response = self._get(f"bytes={start}-{end - 1}")
            answer, first = web.describe(response.status_code, response.headers)
            blob = _blob_of(response)
            if transfer.pinned is not None and blob != transfer.pinned.version:
                blob = self.info().version  # A mirror may send a tag of its own.
            self.admit(transfer, answer._replace(version=blob), first)
            transfer.add(response.content)

    def _get(self, byte_range: str | None) -> Any:
        from huggingface_hub import hf_hub_url

        place = self._resolve()
        address = {"repo_type": place.repo_type, "revision": place.revision, "endpoint": self.system.endpoint}
        return self._request(
            "GET", hf_hub_url(place.repo_id, place.path_in_repo, **address), web.headers_for(byte_range)
        )

    def check_reachable(self) -> None:
        self._resolve()

    def explain(self, error: Exception) -> stores.Failure:
        from huggingface_hub import errors

        failure = super().explain(error)
        if isinstance(error, errors.OfflineModeIsEnabled):
            return failure._replace(status=400)
        if failure.status == 404 and isinstance(error.__cause__, errors.RepositoryNotFoundError):
            return failure._replace(cause="there is no such repository, or the token does not show it")
        if failure.status == 404 and isinstance(error.__cause__, errors.RevisionNotFoundError):
            return failure._replace(cause="there is no such revision")
        return failure._replace(cause=" ".join(failure.cause.split()))
