import pytest

from dormio import Memory, PluginError, Scope, ToolCall
from dormio_tools import Sandbox, SandboxError


def sandbox(scope="org:acme/user:ana", tenants=None, **settings):
    memory = Memory.open(config={"plugins": {"tools": settings}, "tenants": tenants or {}})
    return Sandbox(ToolCall("fetch", {}, Scope(scope), memory))


async def test_an_allowed_host_is_fetched_through_its_own_redirects(inside):
    assert await sandbox(allowed_outbound_hosts=["127.0.0.1"]).fetch(f"{inside.url}/?to=/page") == "hello"
    assert inside.visits[-1] == "/page"


async def test_another_host_is_not_reached_directly_or_by_a_redirect(inside, outside):
    bound = sandbox(allowed_outbound_hosts=["127.0.0.1"])
    for url in (outside.url, f"{inside.url}/?to={outside.url}", outside.url.replace("//", "//127.0.0.1@")):
        with pytest.raises(SandboxError, match="allowed_outbound_hosts"):
            await bound.fetch(url)
        async with bound.http() as client:
            with pytest.raises(SandboxError):
                await client.post(url, json={})
    assert outside.visits == []


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [("127.0.0.1:{port}", True), ("127.0.0.1:1", False), ("*.0.0.1", True), ("*.7.0.0.1", False), ("27.0.0.1", False)],
)
async def test_a_pattern_matches_whole_labels_and_its_port(inside, pattern, allowed):
    bound = sandbox(allowed_outbound_hosts=[pattern.format(port=inside.server_port)])
    if allowed:
        assert await bound.fetch(inside.url) == "hello"
    else:
        with pytest.raises(SandboxError):
            await bound.fetch(inside.url)


async def test_a_tenant_with_no_bounds_set_reaches_nothing(inside, box):
    bounds = {"allowed_outbound_hosts": ["127.0.0.1"], "file_sandbox_dir": str(box)}
    tenants = {"org:acme": {"plugins": {"tools": bounds}}}
    assert await sandbox(tenants=tenants).fetch(inside.url) == "hello"
    with pytest.raises(SandboxError, match="allowed_outbound_hosts"):
        await sandbox("org:globex", tenants).fetch(inside.url)
    with pytest.raises(SandboxError, match="file_sandbox_dir"):
        await sandbox("org:globex", tenants).read_text("note.txt")


async def test_an_error_page_and_a_huge_one_are_errors(inside):
    bound = sandbox(allowed_outbound_hosts=["127.0.0.1"])
    with pytest.raises(OSError, match=r"HTTP 404$"):
        await bound.fetch(f"{inside.url}/missing?key=secret")
    with pytest.raises(SandboxError, match="larger"):
        await bound.fetch(f"{inside.url}/huge")


def test_a_url_in_place_of_a_host_is_refused_at_the_start():
    with pytest.raises(PluginError, match="write a host as"):
        sandbox(allowed_outbound_hosts=["https://api.example.com"])


async def test_files_in_the_sandbox_are_written_listed_and_read(box):
    bound = sandbox(file_sandbox_dir=str(box))
    await bound.write_text("a/b.txt", "café")
    assert await bound.list_dir("a") == ["b.txt"]
    assert await bound.read_text(box / "a/b.txt") == "café"
    for encoding in ("utf-8-sig", "utf-16"):
        (box / "saved.txt").write_text("café", encoding)
        assert await bound.read_text("saved.txt") == "café"


@pytest.mark.parametrize(
    "path",
    [
        "../private.txt",
        "{box}/../private.txt",
        "{box}2/note.txt",
        "link.txt",
        "folder/note.txt",
        "dangling",
        "a\0b",
        "loop/../link.txt",
    ],
)
async def test_no_path_or_symlink_leads_out(box, path):
    bound, path = sandbox(file_sandbox_dir=str(box)), path.format(box=box)
    with pytest.raises(SandboxError):
        await bound.read_text(path)
    with pytest.raises(SandboxError):
        await bound.write_text(path, "changed")
    assert (box.parent / "private.txt").read_text() == "outside"
    assert not (box.parent / "new.txt").exists()


async def test_each_scope_can_have_a_folder_of_its_own(box):
    ana, bob = (sandbox(scope, file_sandbox_dir=f"{box}/{{scope}}") for scope in ("user:ana", "user:.."))
    await ana.write_text("diary.txt", "mine")
    assert (await ana.list_dir(), await bob.list_dir()) == (["diary.txt"], [])
