import pytest

from merlin_site.config.project_files import project_text
from merlin_site.errors import UserError


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "project"
    (root / ".git").mkdir(parents=True)
    for path in (tmp_path / "outside.txt", root / ".git/config", root / ".env"):
        path.write_text("private")
    (root / "link.txt").symlink_to(tmp_path / "outside.txt")
    (root / "folder").symlink_to(tmp_path)
    (root / "prompt.txt").write_bytes("\ufeffcafé\r\ntwo\r\n".encode())
    return root


def test_a_file_saved_on_windows_reads_as_a_clean_one(root):
    assert project_text(root / "prompt.txt", root) == "café\ntwo\n"


@pytest.mark.parametrize("name", ["../outside.txt", "link.txt", "folder/outside.txt", ".git/config", ".env"])
def test_a_file_that_must_not_be_published_is_refused(root, name):
    with pytest.raises(UserError, match="would be published"):
        project_text(root / name, root)


def test_a_misspelt_name_gets_the_right_one(root):
    with pytest.raises(UserError, match=r'did you mean "prompt\.txt"'):
        project_text(root / "promt.txt", root)
