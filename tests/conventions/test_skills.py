import pytest

from zhiling_tui.conventions.skills import catalogue, find_skills, invoked


@pytest.fixture(autouse=True)
def own_home(home, monkeypatch):
    monkeypatch.setenv("HOME", str(home))


def skill(folder, front="description: Ship it", body="Tag, then push.", codec="utf-8", file="SKILL.md"):
    folder.mkdir(parents=True)
    (folder / file).write_bytes(f"---\n{front}\n---\n{body}\n".replace("\n", "\r\n").encode(codec))
    return folder


@pytest.mark.parametrize(
    "front",
    [
        "name: ship\ndescription: Use when: 发布新版本",
        'name: "ship" # short\ndescription: "Use when:\n  发布新版本"',
        "description: >-\n  Use when:\n  发布新版本\n# a remark\nmetadata:\n  name: other",
        "Name: Ship\nallowed-tools: [Bash(git:*)\nDescription：\n\tUse when: 发布新版本",
    ],
)
@pytest.mark.parametrize("codec", ["utf-8-sig", "gbk"])
def test_front_matter_as_people_write_it(project, front, codec):
    skill(project / ".claude/skills/Ship", front, "One\n---\nTwo", codec, "skill.md")
    skills, warnings = find_skills(project)
    assert (skills["ship"].description, skills["ship"].body) == ("Use when: 发布新版本", "One\n---\nTwo")
    assert warnings == []


def test_the_project_wins_a_clash_and_the_catalogue_leaves_out_the_users_own_commands(project, home):
    assert catalogue(find_skills(project)[0]) == ""
    skill(project / ".agents/skills/ship")
    skill(home / ".claude/skills/ship", "description: Loses")
    skill(home / "config/zhiling/skills/notes", "description: Take notes")
    skill(
        project / ".zhiling/skills/wipe", "description: Wipe\ndisable-model-invocation: true", "rm $ARGUMENTS"
    )
    skills, _ = find_skills(project)
    assert catalogue(skills).splitlines()[1:] == ["- notes: Take notes", "- ship: Ship it"]
    assert invoked(skills, "/wipe the cache").endswith("\nrm the cache")
    assert invoked(skills, "/wiper") == invoked(skills, "please /wipe") == ""


def test_a_bad_skill_is_a_warning_and_the_rest_load(project, home):
    place = project / ".agents/skills"
    skill(place / "good")
    skill(place / "empty", "name: empty", "")
    skill(place / "huge", body="x" * 300_000)
    (place / "out").symlink_to(skill(home / "elsewhere"))
    skills, (empty, huge, out) = find_skills(project)
    assert list(skills) == ["good"]
    assert "needs a name" in empty and "Shorten it" in huge and "links out" in out
