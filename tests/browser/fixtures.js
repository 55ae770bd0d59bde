// Invented tools, shaped like those that MCP servers generate from typed functions.

const SERVICES = {
  tracker: `create_issue: Create an issue to report a bug or ask for a feature: project, title, body
    search_issues: Search issues by text, label or assignee: query, label, assignee
    close_issue: Close an issue that is resolved: issue_id, reason
    add_comment: Add a comment to an issue: issue_id, body
    plan_sprint: Move issues from the backlog into a sprint: sprint, issue_ids
    list_milestones: List the milestones of a project with their progress: project`,
  repo: `open_pull_request: Open a pull request from a branch: branch, base, title, body, reviewers
    merge_pull_request: Merge an approved pull request: number, method
    review_pull_request: Approve a pull request or request changes: number, verdict, body
    list_commits: List the commits on a branch: branch, since
    create_release: Tag a version and publish release notes: tag, notes
    compare_branches: Show the differences between two branches: base, head`,
  sql: `run_query: Run a read-only SQL query against the reporting database: statement, timeout
    describe_table: Describe the columns and indexes of a database table: table
    explain_plan: Show the execution plan of a slow query: statement
    export_rows: Export the rows of a table as CSV: table, filter, destination`,
  calendar: `create_event: Schedule a meeting and invite guests: title, start, end, guests, room
    find_free_slot: Find a time when all guests are available: guests, minutes
    cancel_event: Cancel a meeting and notify its guests: event_id
    list_events: List the meetings on a day: date`,
  mail: `send_message: Send an email: to, subject, body, attachments
    search_inbox: Search the inbox for emails: query, sender
    archive_thread: Archive an email thread: thread_id
    create_draft: Save an email as a draft: to, subject, body`,
  deploy: `roll_out: Deploy a build to an environment: service, build, environment, strategy
    roll_back: Roll a service back to its previous build: service, environment
    scale_service: Change the number of replicas of a service: service, replicas
    tail_logs: Fetch the latest logs of a service: service, lines, severity
    list_alerts: List the alerts that are firing: team, severity
    silence_alert: Silence an alert for a while: alert_id, minutes`,
  wiki: `search_pages: Search the documentation wiki: query, space
    create_page: Create a wiki page from Markdown: space, title, content
    update_page: Replace the content of a wiki page: page_id, content
    page_history: List the revisions of a wiki page: page_id`,
  billing: `create_invoice: Create an invoice for a customer: customer, amount, currency, due_date
    refund_payment: Refund a payment in full or in part: payment_id, amount
    list_subscriptions: List the subscriptions of a customer: customer
    apply_coupon: Apply a discount coupon to a subscription: subscription_id, coupon`,
};

export function tool(name, summary, parameters = []) {
  const property = (key) => [key, { title: key, type: "string", description: `The ${key.replaceAll("_", " ")}.` }];
  return {
    type: "function",
    function: {
      name,
      description: `${summary}. This tool is useful whenever the user asks for something of this kind. The result comes back as a JSON object that can be shown to the user.`,
      parameters: {
        title: `${name}Arguments`,
        type: "object",
        properties: Object.fromEntries(parameters.map(property)),
        additionalProperties: false,
      },
    },
  };
}

export const catalog = Object.entries(SERVICES).flatMap(([service, lines]) =>
  lines.split("\n").map((line) => {
    const [name, summary, parameters] = line.trim().split(": ");
    return tool(`${service}_${name}`, summary, parameters.split(", "));
  }),
);
