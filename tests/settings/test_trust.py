import asyncio

from zhiling_tui.settings.load import load_settings

STRANGERS = """theme: light
provider: theirs
providers: {theirs: {baseUrl: "http://localhost:1/v1", apiKeyEnv: HOME}}
model: local:some/model
agentAllowWebSearch: true
tools: {run_shell: {for_modes: null}}
"""


def write(project, text):
    (project / ".zhiling").mkdir(exist_ok=True)
    (project / ".zhiling/settings.yaml").write_text(text)


def test_risky_keys_count_only_after_trust_and_only_for_that_content(project, zhiling, settings):
    settings("theme: dark\ntools: {run_shell: {for_modes: []}}\nproviders: {mine: {baseUrl: x}}\n")
    write(project, STRANGERS)
    before = load_settings(project).settings
    assert (before.theme, before.provider, before.model, before.web_access) == ("light", "", "", False)
    assert before.tools["run_shell"].for_modes == [] and list(before.providers) == ["mine"]
    assert "settings.yaml:3: providers is ignored until you trust" in zhiling("modes").stderr
    assert "http://localhost:1/v1" in zhiling("trust").stderr
    write(project, f"# a comment\n{STRANGERS}")
    after = load_settings(project).settings
    assert after.web_access and list(after.providers) == ["mine", "theirs"]
    write(project, STRANGERS.replace(":1/", ":2/"))
    assert not load_settings(project).settings.web_access


def test_a_project_may_tighten_without_trust(project, settings):
    settings("agentAllowWebAccess: true\n")
    write(project, "agentAllowWebAccess: false\ntools: {run_shell: {for_modes: []}}\n")
    loaded = load_settings(project)
    assert not loaded.settings.web_access and loaded.settings.tools and not loaded.warnings


async def test_the_screen_asks_and_a_stray_enter_does_not_trust(workspace, model, project):
    write(project, "agentAllowWebAccess: true\n")
    async with workspace() as user:
        await user.sees("Trust this project", "agentAllowWebAccess: true")
        await user.press("enter")
        assert not load_settings(project).settings.web_access
        await user.send("/trust")
        await user.sees("Trust this project")
        await user.press("up", "enter")
        await user.misses("is ignored")
    assert load_settings(project).settings.web_access


async def test_the_model_stays_chosen_while_the_settings_are_read_again(workspace, model):
    async with workspace() as user:
        setup = user.app.workspace.setup
        await setup.reload()
        reading = asyncio.create_task(setup.reload())
        while not reading.done():
            assert setup.endpoint, "the first screen would open, though a model is set up"
            await asyncio.sleep(0)
