"""What other harnesses call our tools and their arguments."""

import re
from collections.abc import Collection
from typing import Any

from zhiling_tui.mcp.schema import Schema

_TOOLS = {
    "read_file": "read view view_file open_file read_text_file file_read",
    "write_file": "write create create_file write_to_file save_file file_write",
    "edit_file": "edit replace str_replace search_replace replace_in_file replace_string_in_file",
    "delete_file": "delete remove_file",
    "move_file": "move rename rename_file",
    "apply_patch": "patch",
    "list_files": "ls glob list list_dir list_directory find_files file_search glob_file_search",
    "search": "grep rg ripgrep grep_search grep_files search_files search_file_content",
    "run_shell": "bash sh shell terminal exec exec_command execute_command execute_bash run_command "
    "shell_command run_shell_command run_terminal_cmd run_in_terminal local_shell container.exec",
    "read_job": "bash_output",
    "stop_job": "kill_shell kill_bash",
    "ask_user": "ask_user_question ask_followup_question ask_question",
    "use_skill": "skill activate_skill load_skill",
    "fetch_page": "web_fetch fetch fetch_url",
    "web_search": "search_web google_web_search",
}
# The names in one line mean the same, in whichever of them a schema has.
_ARGUMENTS = (
    "path file_path file filename target_file absolute_path relative_path",
    "path directory dir dir_path directory_path folder target_directory",
    "path source src from old_path source_path",
    "to destination dest dst new_path destination_path",
    "content contents text file_text file_content",
    "old old_string old_str old_text search find",
    "new new_string new_str new_text replace replacement",
    "all replace_all",
    "command cmd script command_line",
    "background run_in_background is_background",
    "timeout timeout_seconds timeout_sec timeout_s",
    "pattern query regex search_pattern",
    "pattern glob glob_pattern file_pattern",
    "glob include include_pattern file_pattern",
    "context context_lines -C",
    "ignore_case case_insensitive -i",
    "offset start_line line_start line_offset from_line",
    "limit max_lines num_lines n_lines max_results",
    "patch input diff patch_text",
    "query q search_query search_term",
    "options choices",
    "id job_id shell_id bash_id todo_id",
    "name skill skill_name",
    "task prompt",
    "url uri link",
)


def folded(name: str) -> str:
    """The same for `filePath`, `file_path` and `File-Path`."""
    return re.sub(r"[\s_.-]", "", name).lower()


_OWN_TOOL = {folded(alias): name for name, aliases in _TOOLS.items() for alias in aliases.split()}
_SYNONYMS = [set(map(folded, line.split())) for line in _ARGUMENTS]


def own_tool_name(name: str, known: Collection[str]) -> str:
    """The one tool that this name can mean, or else the name itself."""
    if name in known:
        return name
    wanted = folded(re.sub(r"^(functions?|tools?|default_api)[.:/]|(<\||:\d+$).*", "", name.strip()))
    found = [each for each in known if folded(each) == wanted] or [
        each
        for each in known
        if each == _OWN_TOOL.get(wanted) or wanted in (folded(each.split("__", n)[-1]) for n in (1, 2))
    ]
    return found[0] if len(found) == 1 else name


def own_names(given: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Under the schema's names. An argument stays as it is if it fits several, or contradicts another."""
    properties = schema.get("properties", {})
    # An open object takes any name, so there an unknown one is a slip only for a required one.
    candidates = schema.get("required", ()) if schema.get("additionalProperties") else properties
    named = dict(given)
    for name in [name for name in given if name not in properties]:
        alike = {word for line in _SYNONYMS if folded(name) in line for word in line}
        found = [each for each in candidates if folded(each) == folded(name)]
        found = found or [each for each in candidates if folded(each) in alike]
        if len(found) == 1 and named.get(found[0]) in (None, given[name]):
            named[found[0]] = named.pop(name)
    return named
