"""A small Hugging Face Hub on loopback, which serves the real clients and fails on request."""

import base64
import hashlib
import json
import re
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from typing import Union
from urllib.parse import parse_qs, quote, unquote, urlencode, urlsplit

from tests.support.xet_store import XetStore

USER = "evalstate"
WRITE_TOKEN = "hf_standinWriteToken"
READ_TOKEN = "hf_standinReadToken"

Files = dict[str, bytes]
Fault = Union[int, str, "Reply", Callable[[], object]]

REPO = r"([^/]+/[^/]+)"
API = rf"/api/datasets/{REPO}"
ROUTES = {
    "whoami": r"GET /api/whoami-v2",
    "create": r"POST /api/repos/create",
    "validate": r"POST /api/validate-yaml",
    "auth": rf"GET {API}/auth-check/write",
    "info": rf"GET {API}(?:/revision/(.+))?",
    "tree": rf"GET {API}/tree/([^/]+)/?(.*)",
    "paths": rf"POST {API}/paths-info/(.+)",
    "pulls": rf"GET {API}/discussions",
    "resolve": rf"(?:GET|HEAD) /datasets/{REPO}/resolve/([^/]+)/(.+)",
    "small_file": rf"(?:GET|HEAD) /api/resolve-cache/datasets/{REPO}/([^/]+)/(.+)",
    "large_file": r"(?:GET|HEAD) /cdn/(\w+)",
    "preupload": rf"POST {API}/preupload/(.+)",
    "batch": rf"POST /datasets/{REPO}\.git/info/lfs/objects/batch",
    "upload": r"PUT /lfs/(\w+)",
    "xet_token": rf"GET {API}/xet-(read|write)-token/(.+)",
    "xorb": r"POST /v1/xorbs/default/(\w+)",
    "shard": r"POST /v1/shards",
    "reconstruction": r"GET /v1/reconstructions/(\w+)",
    "fetch": r"GET /xorb/(\w+)",
    "commit": rf"POST {API}/commit/main",
    "tag": rf"POST {API}/tag/(.+)",
}
WRITES = {"create", "preupload", "batch", "upload", "xorb", "shard", "commit", "tag"}


@dataclass
class Repo:
    """Commits are whole snapshots. `refs` maps main and each refs/pr/N to a commit."""

    private: bool = False
    commits: dict[str, Files] = field(default_factory=dict)
    refs: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    pulls: list[str] = field(default_factory=list)  # titles, from number 1

    @property
    def head(self) -> str:
        return self.refs["main"]

    @property
    def files(self) -> Files:
        return self.commits[self.head]

    def commit(self, changes: dict[str, bytes | None], ref: str = "main") -> str:
        """Apply `changes` to main's files, where None deletes, and point `ref` at the result."""
        files = self.commits.get(self.refs.get("main"), {}) | changes
        sha = self.refs[ref] = secrets.token_hex(20)
        self.commits[sha] = {name: content for name, content in files.items() if content is not None}
        return sha

    def resolve(self, revision: str) -> str:
        sha = (self.refs | self.tags).get(revision, revision)
        if sha not in self.commits:
            raise refusal(404, f"Invalid rev id: {revision}", "RevisionNotFound")
        return sha


class StandIn:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.released = threading.Event()
        self.reset()
        self.url = self.listen()
        self.cdn = self.listen()  # another origin, to which no token may be sent

    def listen(self) -> str:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub = self
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    def reset(self) -> None:
        self.released.set()
        self.released = threading.Event()  # what hung requests wait for
        self.repos: dict[str, Repo] = {}
        self.orgs: dict[str, str] = {}  # USER's role in each organisation
        self.requests: list[str] = []  # the route of every request so far
        self.discarded: set[str] = set()  # files that a commit accepts and does not store
        self.xet_only = False  # as in newer repos: large files go by their Xet hash, and have no SHA-256
        self.page_size = 100  # entries in one reply of a listing
        self.most_inline = 10_000_000  # bytes; a longer file must be uploaded before its commit
        self.xet = XetStore()
        self.faults: dict[str, list[Fault]] = {}
        self.blobs: Files = {}
        self.linked: Files = {}  # the large files to which a download was redirected, by SHA-256

    def create(self, repo_id: str, files: Files | None = None, private: bool = False) -> Repo:
        repo = self.repos[repo_id] = Repo(private)
        repo.commit({".gitattributes": b"*.parquet filter=lfs\n", **(files or {})})
        return repo

    def fail(self, route: str, fault: Fault, times: int = 1) -> None:
        """Spoil the next `times` requests to one of ROUTES.

        A fault is an HTTP status; a Reply; "html" (a 502 web page); "portal" (a 200 web page); "drop";
        "hang"; "lost" (do the work, then drop the reply); or a function to run before it is served.
        """
        assert route in ROUTES
        self.faults.setdefault(route, []).extend([fault] * times)

    def is_large(self, name: str, size: int) -> bool:
        return name.endswith((".parquet", ".png")) or size > self.most_inline

    @property
    def writes(self) -> list[str]:
        return [route for route in self.requests if route in WRITES]


@dataclass
class Reply(Exception):
    """Returned, or raised to end a request early. A body that is not bytes is sent as JSON."""

    body: object
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: int, message: str, code: str = "") -> Reply:
    return Reply({"error": message}, status, {"X-Error-Message": message, "X-Error-Code": code})


def git_hash(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """One request. Each route is answered by the method `on_<route>`."""

    def serve(self) -> None:
        self.hub: StandIn = self.server.hub
        url = urlsplit(self.path)
        self.query = parse_qs(url.query)
        self.body = self.read_body()
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        for route, pattern in ROUTES.items():
            if match := re.fullmatch(pattern, f"{self.command} {url.path}"):
                reply = self.answer(route, [unquote(part) for part in match.groups() if part is not None])
                break
        else:
            reply = refusal(404, f"The stand-in has no route for {self.command} {url.path}")
        if reply:
            self.send(reply)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = []
        while size := int(self.rfile.readline(), 16):
            parts.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(parts)

    def answer(self, route: str, arguments: list[str]) -> Reply | None:
        with self.hub.lock:
            self.hub.requests.append(route)
            fault = self.hub.faults[route].pop(0) if self.hub.faults.get(route) else None
        match fault:
            case int():  # quotes the token, as a careless proxy might
                reply = refusal(fault, f"Injected fault for {self.token or 'nobody'}")
                return Reply(
                    reply.body, fault, reply.headers | ({"Retry-After": "7"} if fault == 429 else {})
                )
            case Reply():
                return fault
            case "html" | "portal":
                page = b"<!DOCTYPE html><html><body>Something went wrong</body></html>"
                return Reply(page, 502 if fault == "html" else 200, {"Content-Type": "text/html"})
            case "hang":
                self.hub.released.wait()
                return None
            case "drop":
                return None
            case None | "lost":
                pass
            case _:
                fault()
        try:
            if self.token not in ("", READ_TOKEN, WRITE_TOKEN):
                raise refusal(401, "Invalid credentials in Authorization header")
            with self.hub.lock:
                reply = getattr(self, f"on_{route}")(*arguments)
        except Reply as early:
            reply = early
        return None if fault == "lost" else reply

    def send(self, reply: Reply) -> None:
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {**reply.headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Keep the access log out of the output that tests capture."""

    def readable(self, repo_id: str) -> Repo:
        repo = self.hub.repos.get(repo_id)
        if repo is None or (repo.private and not self.token):
            raise refusal(404 if self.token else 401, "Repository not found", "RepoNotFound")
        return repo

    def require_write(self, repo_id: str) -> None:
        """As on the Hub, a pull request needs a write token but no rights in the repo."""
        owner = repo_id.split("/")[0]
        allowed = owner == USER or self.hub.orgs.get(owner) == "write" or "create_pr" in self.query
        if self.token != WRITE_TOKEN or not allowed:
            raise refusal(403 if self.token else 401, f"No write access to {repo_id}")

    def entries(self, repo_id: str, revision: str) -> dict[str, dict]:
        """Every file and folder of one commit, as the tree and paths routes describe them."""
        repo, entries = self.readable(repo_id), {}
        for name, content in repo.commits[repo.resolve(revision)].items():
            for folder in map(str, PurePosixPath(name).parents[:-1]):
                entries[folder] = {"type": "directory", "path": folder, "oid": git_hash(folder.encode())}
            entries[name] = {"type": "file", "path": name, "size": len(content), "oid": git_hash(content)}
            if self.hub.is_large(name, len(content)):
                sha256 = hashlib.sha256(content).hexdigest()
                lfs = {"oid": sha256, "size": len(content), "pointerSize": 130}
                entries[name] |= {"xetHash": sha256[::-1]} if self.hub.xet_only else {"lfs": lfs}
                entries[name]["oid"] = git_hash(sha256.encode())  # of the pointer that git holds
        return entries

    def on_whoami(self) -> Reply:
        if not self.token:
            raise refusal(401, "Invalid username or password.")
        role = "write" if self.token == WRITE_TOKEN else "read"
        orgs = [{"name": name, "roleInOrg": role} for name, role in self.hub.orgs.items()]
        return Reply({"name": USER, "orgs": orgs, "auth": {"accessToken": {"role": role}}})

    def on_create(self) -> Reply:
        request = json.loads(self.body)
        repo_id = f"{request['organization']}/{request['name']}"
        self.require_write(repo_id)
        url = f"{self.hub.url}/datasets/{repo_id}"
        if repo_id in self.hub.repos:
            return Reply({"error": "You already created this dataset repo", "url": url}, 409)
        self.hub.create(repo_id, private=request.get("visibility") == "private")
        return Reply({"url": url})

    def on_validate(self) -> Reply:
        if "pretty_name: ''" in json.loads(self.body)["content"]:
            return Reply({"warnings": [{"message": '"pretty_name" is empty'}]})
        if "license: no-such-license" in json.loads(self.body)["content"]:
            return Reply({"errors": [{"message": '"license" must be a known license'}]}, 400)
        return Reply({})

    def on_auth(self, repo_id: str) -> Reply:
        self.readable(repo_id)
        self.require_write(repo_id)
        return Reply(b"OK")

    def on_info(self, repo_id: str, revision: str = "main") -> Reply:
        repo = self.readable(repo_id)
        sha = repo.resolve(revision)
        siblings = [{"rfilename": name} for name in repo.commits[sha]]
        return Reply({"id": repo_id, "sha": sha, "private": repo.private, "siblings": siblings})

    def on_tree(self, repo_id: str, revision: str, folder: str) -> Reply:
        entries = self.entries(repo_id, revision)
        if folder and entries.get(folder, {}).get("type") != "directory":
            raise refusal(404, f"{folder} does not exist", "EntryNotFound")
        recursive = self.query.get("recursive", [""])[0].lower() == "true"
        below = re.compile(re.escape(folder and folder + "/") + (".+" if recursive else "[^/]+"))
        found = [entry for name, entry in entries.items() if below.fullmatch(name)]
        start = int(self.query.get("cursor", [0])[0])
        end, headers = start + self.hub.page_size, {}
        if end < len(found):
            query = urlencode(self.query | {"cursor": [end]}, doseq=True)
            headers["Link"] = f'<{self.hub.url}{urlsplit(self.path).path}?{query}>; rel="next"'
        return Reply(found[start:end], 200, headers)

    def on_paths(self, repo_id: str, revision: str) -> Reply:
        entries = self.entries(repo_id, revision)
        return Reply([entries[name] for name in parse_qs(self.body.decode())["paths"] if name in entries])

    def on_pulls(self, repo_id: str) -> Reply:
        common = {
            "status": "open",
            "isPullRequest": True,
            "createdAt": "2026-01-01T00:00:00.000Z",
            "repo": {"name": repo_id, "type": "dataset"},
        }
        pulls = [{"num": n, "title": t, **common} for n, t in enumerate(self.readable(repo_id).pulls, 1)]
        start = int(self.query["p"][0]) * self.hub.page_size
        return Reply(
            {"discussions": pulls[start:][: self.hub.page_size], "count": len(pulls), "start": start}
        )

    def on_resolve(self, repo_id: str, revision: str, name: str) -> Reply:
        """A download is redirected: a small file's within the Hub, and a large one's to another origin."""
        repo = self.readable(repo_id)
        sha = repo.resolve(revision)
        if (content := repo.commits[sha].get(name)) is None:
            raise refusal(404, f"{name} does not exist", "EntryNotFound")
        if not self.hub.is_large(name, len(content)):
            return Reply(b"", 307, {"Location": f"/api/resolve-cache/datasets/{repo_id}/{sha}/{quote(name)}"})
        sha256 = hashlib.sha256(content).hexdigest()
        self.hub.linked[sha256] = content
        headers = {
            "Location": f"{self.hub.cdn}/cdn/{sha256}",
            "X-Repo-Commit": sha,
            "X-Linked-Etag": f'"{sha256}"',
            "X-Linked-Size": str(len(content)),
        }
        if xet_hash := self.hub.xet.hash_of(content):
            token_route = f"{self.hub.url}/api/datasets/{repo_id}/xet-read-token/{sha}"
            headers |= {"X-Xet-Hash": xet_hash, "X-Xet-Refresh-Route": token_route}
        return Reply(b"", 302, headers)

    def on_small_file(self, repo_id: str, sha: str, name: str) -> Reply:
        content = self.readable(repo_id).commits[sha][name]
        return self.download(content, {"ETag": f'"{git_hash(content)}"', "X-Repo-Commit": sha})

    def on_large_file(self, sha256: str) -> Reply:
        if self.token:
            raise refusal(400, "A signed link takes no token")
        return self.download(self.hub.linked[sha256], {})

    def download(self, content: bytes, headers: dict[str, str]) -> Reply:
        headers["Accept-Ranges"] = "bytes"
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start = int(span[1])
            part = content[start : int(span[2] or len(content)) + 1]
            headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
            return Reply(part, 206, headers)
        return Reply(content, 200, headers)

    def on_preupload(self, repo_id: str, revision: str) -> Reply:
        repo, request = self.readable(repo_id), json.loads(self.body)
        self.require_write(repo_id)
        gitignore = repo.commits[repo.resolve(revision)].get(".gitignore", b"").decode()
        rules = request.get("gitIgnore", gitignore).split()
        large = "xet" if self.hub.xet_only else "lfs"
        files = [
            {
                "path": file["path"],
                "uploadMode": large if self.hub.is_large(file["path"], file["size"]) else "regular",
                "shouldIgnore": any(fnmatch(file["path"], rule) for rule in rules),
            }
            for file in request["files"]
        ]
        return Reply({"files": files})

    def on_batch(self, repo_id: str) -> Reply:
        self.readable(repo_id)
        objects = json.loads(self.body)["objects"]
        for blob in objects:
            if blob["oid"] not in self.hub.blobs:
                blob["actions"] = {"upload": {"href": f"{self.hub.url}/lfs/{blob['oid']}"}}
        return Reply({"objects": objects})

    def on_upload(self, sha256: str) -> Reply:
        if hashlib.sha256(self.body).hexdigest() != sha256:
            raise refusal(400, "The content does not match its hash")
        self.hub.blobs[sha256] = self.body
        return Reply(b"")

    def on_xet_token(self, repo_id: str, kind: str, revision: str) -> Reply:
        self.readable(repo_id)
        if kind == "write":
            self.require_write(repo_id)
        grant = {"casUrl": self.hub.url, "accessToken": READ_TOKEN, "exp": int(time.time()) + 900}
        names = ("X-Xet-Cas-Url", "X-Xet-Access-Token", "X-Xet-Token-Expiration")
        return Reply(grant, 200, dict(zip(names, map(str, grant.values()), strict=True)))

    def on_xorb(self, name: str) -> Reply:
        self.hub.xet.add_xorb(name, self.body)
        return Reply({"was_inserted": True})

    def on_shard(self) -> Reply:
        for name, content in self.hub.xet.add_shard(self.body).items():
            self.hub.blobs[name if self.hub.xet_only else hashlib.sha256(content).hexdigest()] = content
        return Reply({"result": 1})

    def on_reconstruction(self, name: str) -> Reply:
        start = int(re.findall(r"\d+", self.headers.get("Range", "0"))[0])
        if start >= len(self.hub.xet.content(name)):
            raise refusal(416, "The range starts past the end")
        return Reply(self.hub.xet.reconstruction(name, start, f"{self.hub.url}/xorb"))

    def on_fetch(self, name: str) -> Reply:
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        stored = self.hub.xet.xorbs[name].stored
        return Reply(stored[first : last + 1], 206, {"Content-Range": f"bytes {first}-{last}/{len(stored)}"})

    def on_commit(self, repo_id: str) -> Reply:
        repo = self.readable(repo_id)
        self.require_write(repo_id)
        header, *lines = map(json.loads, self.body.splitlines())
        if header["value"].get("parentCommit", repo.head) != repo.head:
            raise refusal(412, "A commit has happened since. Please refresh and try again.")
        changes = {}
        for line in lines:
            match line["key"], line["value"]:
                case _, {"path": name} if name in self.hub.discarded:
                    pass
                case "file", {"path": name, "content": content}:
                    changes[name] = base64.b64decode(content)
                    if len(changes[name]) > self.hub.most_inline:
                        raise refusal(400, f"{name} is too large to send inline")
                case "lfsFile", {"path": name, "oid": sha256} if sha256 in self.hub.blobs:
                    changes[name] = self.hub.blobs[sha256]
                case "deletedFile", {"path": name} if name in repo.files:
                    changes[name] = None
                case _:
                    raise refusal(400, f"Cannot apply {line['key']} to {line['value']['path']}")
        url, ref, pull = f"{self.hub.url}/datasets/{repo_id}", "main", None
        if "create_pr" in self.query:
            repo.pulls.append(header["value"]["summary"])
            ref, pull = f"refs/pr/{len(repo.pulls)}", f"{url}/discussions/{len(repo.pulls)}"
        sha = repo.commit(changes, ref)
        return Reply({"commitOid": sha, "commitUrl": f"{url}/commit/{sha}", "pullRequestUrl": pull})

    def on_tag(self, repo_id: str, revision: str) -> Reply:
        repo, tag = self.readable(repo_id), json.loads(self.body)["tag"]
        self.require_write(repo_id)
        if tag in repo.tags:
            raise refusal(409, "Tag reference exists already")
        repo.tags[tag] = repo.resolve(revision)
        return Reply({})
