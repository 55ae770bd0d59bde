//! The built-in list of core tools: what coding agents need for any task, whatever the request says.
//!
//! The names are exact, so that an MCP server's `search_code` or `mcp__files__read_file` is not taken for one.

use crate::globs::Globs;

const SHELL: &str = "bash bashoutput bash_output killbash killshell powershell shell shell_command local_shell \
    container.exec exec_command write_stdin execute_bash execute_command terminal run_command run_shell_command \
    run_terminal_cmd run_terminal_command run_in_terminal get_terminal_output developer__shell";

const READ: &str = "read read_file read_many_files read_file_range read_currently_open_file view view_file view_image \
    notebookread ls list list_dir list_directory list_files list_code_definition_names";

const EDIT: &str = "edit multiedit multi_edit notebookedit edit_notebook edit_file edit_existing_file patch apply_patch \
    apply_diff replace replace_in_file replace_string_in_file multi_replace_string_in_file search_replace \
    search_and_replace single_find_and_replace insert_content insert_edit_into_file str_replace strreplace \
    str_replace_editor str_replace_based_edit_tool file_editor developer__text_editor";

const WRITE: &str = "write write_file write_to_file create_file create_new_file";

const SEARCH: &str = "glob grep grep_files grep_search search_files search_file_content file_search glob_file_search file_glob_search \
    codebase_search";

const PLAN: &str = "plan update_plan todowrite todoread todo_write write_todos update_todo_list manage_todo_list \
    task_tracker enterplanmode exitplanmode enter_plan_mode exit_plan_mode plan_mode_respond act_mode_respond";

/// Also the tools that end a task, without which some agents cannot hand back to their user.
const ASK: &str = "ask ask_user askuserquestion ask_followup_question question request_user_input attempt_completion finish";

/// The tools through which an agent reaches others that are not in its request, and that we therefore cannot find.
const LOAD: &str = "toolsearch tool_search skill agent task";

pub(crate) fn core_tools() -> Globs {
    Globs::new(
        [SHELL, READ, EDIT, WRITE, SEARCH, PLAN, ASK, LOAD]
            .into_iter()
            .flat_map(str::split_whitespace),
    )
}
