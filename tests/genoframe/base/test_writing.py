import pytest

import genoframe as gf


def test_files_that_belong_together_are_all_written_or_none(tmp_path):
    (tmp_path / "first.txt").write_text("earlier")
    writers = {"first.txt": lambda path: path.write_text("new"), "second.txt": lambda path: (path / "x").touch()}
    with pytest.raises(gf.GenoframeError, match="Cannot write results"):
        gf.write_together(tmp_path, writers)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"first.txt": "earlier"}
