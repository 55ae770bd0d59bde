# yaml-language-server: $schema=toolgate.schema.json
#
# Offers each request only the groups of tools that it needs, and judges shell commands.

providers:
  local:
    base_url: http://127.0.0.1:8080/v1

tool_routing:
  decider: deciders/local.yaml           # relative to this file; leave it out to route by keywords alone
  drop_below: 0.15                       # a group whose `when` scores under this is dropped
  groups:                                # a tool in no group always stays
    math:                                # a group of this name has built-in keywords
      matcher: ^(calculator|convert_units)$
    tickets:
      matcher: ^jira_
      keywords: [ticket, backlog, sprint]  # a hit keeps the group without asking the decider
      when: The user wants to look at or change the team's tracked work.
    database:
      matcher: ^sql_
      when: The answer depends on rows in a database.

triage:
  decider: deciders/local.yaml           # judges what the shell parser cannot prove read-only
  on_reply: annotate                     # ignore | annotate | block
