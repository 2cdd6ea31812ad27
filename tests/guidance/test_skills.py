import pytest

from tests.support.model import call
from zhiling_tui.guidance.skills import catalogue, find_skills, invoked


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
    assert invoked(skills, "/wipe the cache", project, "").endswith("\nrm the cache")
    assert invoked(skills, "/wiper", project, "") == invoked(skills, "please /wipe", project, "") == ""


def test_a_bad_skill_is_a_warning_and_the_rest_load(project, home):
    place = project / ".agents/skills"
    skill(place / "good")
    skill(place / "empty", "name: empty", "")
    skill(place / "huge", body="x" * 300_000)
    (place / "out").symlink_to(skill(home / "elsewhere"))
    skills, (empty, huge, out) = find_skills(project)
    assert list(skills) == ["good"]
    assert "needs a name" in empty and "Shorten it" in huge and "links out" in out


async def test_the_model_is_offered_skills_only_when_there_are_some(engine):
    await engine.turn("ok")
    assert "use_skill" not in engine.model.tools() and "use_skill" not in engine.model.system()


@pytest.fixture
def users_skill(home):
    folder = skill(home / ".agents/skills/ship")
    skill(home / ".agents/skills/wipe", "description: Wipe\ndisable-model-invocation: true", "rm $ARGUMENTS")
    (folder / "steps.md").write_text("Step one")
    (home / "secret").write_text("hidden words")
    (folder / "link").symlink_to(home / "secret")


async def test_the_model_loads_a_users_skill_and_only_its_own_files(users_skill, engine, home):
    outside = ("link", "../../../secret", str(home / "secret"))
    body, steps, missing, unknown, hidden, *refused = await engine.results(
        call("use_skill", name="ship"),
        call("use_skill", name="ship", file="steps.md"),
        call("use_skill", name="ship", file="nope.md"),
        call("use_skill", name="nope"),
        call("use_skill", name="wipe"),
        *(call("use_skill", name="ship", file=file) for file in outside),
        mode="ask",
    )
    assert "- ship: Ship it" in engine.model.system() and "Tag, then" not in engine.model.system()
    assert body.endswith("Tag, then push.") and steps == "Step one" and "cannot be read" in missing
    assert unknown.endswith("are: ship.") and "Only the user" in hidden
    assert all("outside the skill's folder" in result for result in refused)


async def test_a_skill_completes_and_is_sent_as_a_command(users_skill, workspace, model):
    model.script("Wiped.")
    async with workspace() as user:
        await user.type("/wip")
        await user.sees("/wipe", "Wipe")
        await user.press("tab")
        await user.send("the cache")
        await user.sees("/wipe the cache", "Wiped.")
    assert "rm the cache" in model.requests[0]["messages"][-1]["content"]


@pytest.mark.parametrize("started_by", ["user", "model"])
async def test_a_started_skill_outlasts_every_compaction(engine, model, project, started_by):
    for name in ("release", "unused"):
        (folder := project / ".agents/skills" / name).mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\ndescription: Steps\n---\nSign the {name} tag.\n")
    if started_by == "user":
        await engine.turn("ok", text="/release 2.0")
    else:
        await engine.results(call("use_skill", name="release"))
    for _ in range(2):
        await engine.turn("long " * 2000)
        await engine.agent.compact()
        await engine.settle()
        await engine.turn("ok")
        sent = str(model.requests[-1]["messages"])
        assert "A vague summary" in sent and "Sign the unused" not in sent
        assert sent.count("Sign the release tag.") == 1
