//! The built-in list of core tools: what coding agents need for any task, whatever the request
//! says.
//!
//! The names are exact, so an MCP server's `search_code` or `mcp__files__read_file` is not one.

use std::collections::HashMap;

use crate::globs::Globs;
use crate::profile::Profile;

/// Names that only agents give their tools: a shell, edits, plans, questions, subagents, and the
/// tools through which an agent reaches others that are not in its request.
const DISTINCTIVE: &str = "bash bashoutput bash_output killbash killshell powershell shell \
    shell_command local_shell container.exec exec_command write_stdin execute_bash execute_command \
    terminal run_command run_shell_command run_terminal_cmd run_terminal_command run_in_terminal \
    get_terminal_output developer__shell \
    read_many_files read_currently_open_file notebookread list_code_definition_names \
    multiedit multi_edit notebookedit edit_existing_file apply_patch apply_diff replace_in_file \
    replace_string_in_file multi_replace_string_in_file single_find_and_replace \
    insert_edit_into_file str_replace strreplace str_replace_editor str_replace_based_edit_tool \
    file_editor developer__text_editor write_to_file \
    grep_files grep_search search_file_content glob_file_search file_glob_search codebase_search \
    update_plan todowrite todoread todo_write write_todos update_todo_list manage_todo_list \
    task_tracker enterplanmode exitplanmode enter_plan_mode exit_plan_mode plan_mode_respond \
    act_mode_respond \
    ask_user askuserquestion ask_followup_question request_user_input attempt_completion \
    spawn_agent wait_agent resume_agent close_agent use_subagents \
    toolsearch tool_search";

/// Names that agents use, and other catalogues too.
const COMMON: &str = "exec wait read read_file read_file_range view view_file view_image ls list \
    list_dir list_directory list_files edit edit_notebook edit_file patch replace search_replace \
    search_and_replace insert_content write write_file create_file create_new_file \
    glob grep search_files file_search web_search websearch web_fetch webfetch \
    plan ask question finish skill agent task new_task send_input taskoutput taskstop \
    sendmessage listagents list_agents list_agent_models";

/// What an agent cannot take a step without: its shell, reading, writing, editing and searching,
/// and the tools by which it ends a task or reaches others.
const WORKING_SET: &str = "bash powershell shell shell_command local_shell container.exec exec \
    exec_command write_stdin execute_bash execute_command terminal run_command run_shell_command \
    run_terminal_cmd run_terminal_command run_in_terminal developer__shell \
    read read_file view view_file write write_file write_to_file create_file create_new_file \
    edit edit_file edit_existing_file patch apply_patch apply_diff replace replace_in_file \
    replace_string_in_file single_find_and_replace search_replace str_replace strreplace \
    str_replace_editor str_replace_based_edit_tool file_editor developer__text_editor \
    glob grep grep_files grep_search search_files search_file_content file_search \
    glob_file_search file_glob_search \
    attempt_completion finish plan_mode_respond toolsearch tool_search";

/// A larger namespace is a client's way to hold all its tools, not a set that works together.
const MAX_SET_SIZE: usize = 16;

pub(crate) fn core_tools() -> Globs {
    Globs::new(
        [DISTINCTIVE, COMMON]
            .into_iter()
            .flat_map(str::split_whitespace),
    )
}

pub(crate) fn working_set() -> Globs {
    Globs::new(WORKING_SET.split_whitespace())
}

fn is_distinctive(name: &str) -> bool {
    DISTINCTIVE
        .split_whitespace()
        .any(|known| known.eq_ignore_ascii_case(name))
}

/// A tool as the list of core tools sees it.
pub struct ToolName<'a> {
    /// With its namespace.
    pub full: &'a str,
    /// Its namespace, and its name there.
    pub member: Option<(&'a str, &'a str)>,
}

impl<'a> ToolName<'a> {
    /// Its name, unless it is an MCP server's.
    fn own(&self) -> &'a str {
        match self.member {
            Some((namespace, name)) if !namespace.starts_with("mcp") => name,
            _ => self.full,
        }
    }
}

impl Profile {
    /// Which of a catalogue's tools are core. A user's list goes by name alone. The built-in one
    /// applies where the catalogue is an agent's, and takes in the small namespaces of that agent.
    pub fn core_among(&self, tools: &[ToolName]) -> Vec<bool> {
        if !self.core_is_built_in {
            return tools
                .iter()
                .map(|tool| self.core_tools.matches(tool.full))
                .collect();
        }
        let is_listed = |tool: &ToolName| self.core_tools.matches(tool.own());
        // For each namespace: its size, and whether it is an agent's.
        let mut namespaces: HashMap<Option<&str>, (usize, bool)> = HashMap::new();
        for tool in tools {
            let (size, is_agents) = namespaces.entry(tool.member.map(|it| it.0)).or_default();
            *size += 1;
            *is_agents |= is_listed(tool) && is_distinctive(tool.own());
        }
        let is_agent = namespaces.values().any(|(_, is_agents)| *is_agents);
        let is_core = |tool: &ToolName| {
            let namespace = tool.member.map(|it| it.0);
            let (size, is_agents) = namespaces[&namespace];
            is_listed(tool) || (namespace.is_some() && is_agents && size <= MAX_SET_SIZE)
        };
        tools.iter().map(|tool| is_agent && is_core(tool)).collect()
    }
}
