import os
import struct
import sys

import pytest

import genoframe as gf


def test_files_that_belong_together_are_all_written_or_none(tmp_path):
    (tmp_path / "first.txt").write_text("earlier")
    writers = {"first.txt": lambda path: path.write_text("new"), "second.txt": lambda path: (path / "x").touch()}
    with pytest.raises(gf.GenoframeError, match="Cannot write results"):
        gf.write_together(tmp_path, writers)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"first.txt": "earlier"}


def atomically(path, write):
    with gf.atomic_path(path) as temporary:
        write(temporary)


def together(path, write):
    gf.write_together(path.parent, {path.name: write})


def write_new(path):
    path.write_text("new")


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old.txt").write_text("old")
    return path


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
@pytest.mark.parametrize("replace", [atomically, together])
class TestAccess:
    @pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o775])
    def test_a_file_keeps_its_mode_and_is_private_meanwhile(self, replace, old, mode):
        def write(path):
            write_new(path)
            assert mode_of(path.parent) == 0o700

        old.chmod(mode)
        replace(old, write)
        assert (old.read_text(), mode_of(old)) == ("new", mode)
        assert not list(old.parent.glob(".*"))

    def test_a_link_has_the_mode_of_its_file(self, replace, old):
        old.chmod(0o600)
        (link := old.with_name("link.txt")).symlink_to(old)
        replace(link, write_new)
        assert (link.read_text(), mode_of(link)) == ("new", 0o600)

    def test_a_new_file_has_the_usual_mode(self, replace, old):
        replace(new := old.with_name("new.txt"), write_new)
        assert mode_of(new) == mode_of(old)

    def test_a_group_is_kept_or_else_its_rights_are_dropped(self, replace, old, monkeypatch):
        def refuse(*_):
            raise PermissionError

        group = max({*os.getgroups(), 1 if os.geteuid() == 0 else -1} - {old.stat().st_gid})
        if group < 0:
            pytest.skip("The user has only one group.")
        os.chown(old, -1, group)
        old.chmod(0o640)
        replace(old, write_new)
        assert (old.stat().st_gid, mode_of(old)) == (group, 0o640)
        monkeypatch.setattr(os, "chown", refuse)
        replace(old, write_new)
        assert mode_of(old) == 0o600

    def test_an_access_list_is_kept_and_none_is_gained(self, replace, old):
        # The owner, one other user, the group, the mask and the rest: only the first two may read.
        entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
        rights = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
        try:
            os.setxattr(old.parent, "system.posix_acl_default", rights.replace(b"\x01\x00\x06", b"\x01\x00\x07"))
        except (AttributeError, OSError):
            pytest.skip("The file system has no access control lists.")
        replace(old, write_new)
        assert "system.posix_acl_access" not in os.listxattr(old)
        os.setxattr(old, "system.posix_acl_access", rights)
        replace(old, write_new)
        assert os.getxattr(old, "system.posix_acl_access") == rights
