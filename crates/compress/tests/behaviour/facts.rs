//! What `essential` has to keep, however it is worded.

use serde_json::json;
use toolgate_compress::{Compressor, ParameterLevel, ToolLevel, signature, signatures};

use crate::{compressed, recipe, shortened, taking, text_of, tool};

#[test]
fn a_sentence_stays_unless_it_is_shown_to_be_redundant() {
    for fact in [
        "It can preheat, soak, vent or unlatch.",
        "Every guest is sent an email about the change.",
        "The new text replaces everything, photos included.",
        "This also deletes its boards.",
        "Grades run from best to worst.",
        "Check with the owner.",
        "A new kiln is created.",
        "Runs a comprehensive purge.",
        "Fast mode skips validation.",
        "Provide either `url` or `id`.",
        "Include the year.",
        "include_ash fills the tray.",
        "Returns at most 50 rows.",
        "Returns a job to poll with get_job.",
        "Returns a ticket. It lasts one hour.",
        "Returns the page and deletes it.",
        "Use this only after a backup.",
        "Use this for drafts, not for posts.",
        "Use this when the user explicitly asks.",
        "Great for tests, but it costs credits.",
        "Returns weights in stones.",
        "Use this for the glaze firing.",
        "It is really handy.",
        "See https://docs.test/kiln for more.",
        "Lists the pots of a particular shelf, simply by their age (e.g. Monday).",
    ] {
        let text = format!("Runs the kiln. {fact}");
        assert_eq!(
            shortened(tool("kiln", &text, "")).description.unwrap(),
            text
        );
    }
}

#[test]
fn a_parameter_keeps_what_its_name_and_schema_do_not_say() {
    let string = || json!({"type": "string"});
    let sorts = || json!({"enum": ["asc", "desc"]});
    for (name, mut schema, text) in [
        (
            "count",
            json!({"type": "integer"}),
            "Count to remove, 0 = all",
        ),
        ("price", json!({"type": "integer"}), "Price in pence"),
        ("user", string(), "User email"),
        (
            "rider",
            string(),
            "Family name of a rider as it appears on a pass",
        ),
        (
            "degrees",
            json!({"type": "number"}),
            "Degrees of clockwise rotation",
        ),
        (
            "gift_wrap",
            string(),
            "Gift wrap for an order, at an extra fee",
        ),
        ("project_id", string(), "Project ID or name"),
        ("action", string(), "Action to perform: start, stop"),
        (
            "action",
            string(),
            "Pass warp to load, weave to run, and doff to finish.",
        ),
        (
            "rank",
            json!({"maximum": 9}),
            "Larger numbers print sooner.",
        ),
        ("wait", string(), "e.g. '5s', '2m', '3h'"),
        ("kind", string(), "e.g. 'Task', 'Bug'"),
        ("sort", sorts(), "Defaults to 'asc'."),
        ("sort", sorts(), "Must be 'asc'."),
        ("sort", sorts(), "'asc' for a list, 'desc' for a search"),
        (
            "limit",
            json!({"default": 100, "maximum": 30}),
            "default 30, max 100",
        ),
        ("limit", json!({"default": 5}), "Default is 5.5"),
        ("owner", string(), "Required."),
        (
            "tags",
            json!({"type": "array"}),
            "Replaces all current tags.",
        ),
    ] {
        schema["description"] = json!(text);
        let after = shortened(taking(
            "start_stop",
            "Starts or stops it.",
            json!({name: schema}),
        ));
        assert_eq!(text_of(&after, name), text);
    }
}

#[test]
fn a_gloss_stays_if_it_picks_among_the_things_that_a_name_allows() {
    for (tool, summary, name, text) in [
        ("list_shelf_pots", "Lists.", "id", "The ID of the shelf"),
        (
            "litres_to_pints",
            "Converts.",
            "amount",
            "The amount of pints",
        ),
        ("copy_recipe", "Copies.", "path", "The path of the copy"),
        ("send_parcel", "Sends.", "address", "The address to send to"),
        (
            "link_task",
            "Links a task to a parent task.",
            "id",
            "The ID of the parent task",
        ),
        ("build", "Builds.", "env_path", "Path of the .env"),
        ("build", "Builds.", "path", "The paths"),
        ("build", "Builds.", "user_or_team_id", "The team ID"),
        ("build", "Builds.", "name", "A unique name"),
        ("build", "Builds.", "min", "Minutes"),
        ("build", "Builds.", "tags", "List of tags"),
        ("build", "Builds.", "owner_repo", "owner/repo"),
        ("build", "Builds.", "shelf", "Has a `size`. Optional."),
    ] {
        let schema = json!({name: {"type": "string", "description": text}});
        assert_eq!(
            text_of(&shortened(taking(tool, summary, schema)), name),
            text
        );
    }
}

#[test]
fn entries_under_a_heading_stay_with_it() {
    let properties = json!({"clay": {}, "glaze": {}});
    for arguments in [
        "For a first firing:\n Args:\n - clay: Its kind\nFor a second:\n Args:\n - glaze: Its kind",
        "## Second firing\nArgs:\n glaze: Its kind",
        "Args:\n Second firing only:\n glaze: Its kind",
        "Args:\n clay: Wet, to throw\n clay: Dry, to fire",
    ] {
        let text = format!("Fires.\n{arguments}");
        let before = taking("fire", &text, properties.clone());
        assert_eq!(shortened(before.clone()), before);
    }
}

#[test]
fn a_list_stays_whole() {
    for list in [
        "Actions:\n- list: returns the jobs\n- get: gets a job\n- park: locks everything",
        "Steps:\n1. Use this to see the plan\n2. Confirm it\n3. Returns the result",
        "Use this tool when:\n- A job is stuck\n- The user has confirmed it",
        "Never use it for:\n- Running a crane\n- Boats",
    ] {
        let text = format!("Runs a crane.\n{list}");
        assert_eq!(
            shortened(tool("crane", &text, "")).description.unwrap(),
            text
        );
    }
    let text = "Runs a crane. Allows you to hoist, slew and park.";
    let action = json!({"action": {"type": "string"}});
    assert_eq!(
        shortened(taking("crane", text, action))
            .description
            .unwrap(),
        text
    );
}

#[test]
fn a_wrapped_sentence_is_joined_and_other_lines_keep_their_places() {
    for (text, kept) in [
        (
            "Gets a job.\n\nIncludes links. Use the\n`expand` field to inline them.",
            "Gets a job. Includes links. Use the `expand` field to inline them.",
        ),
        (
            "Gets a job.\n\nStates\nnot begun\nunder way",
            "Gets a job.\nStates\nnot begun\nunder way",
        ),
        (
            "Gets a job.\nplan:\n    steps: 3\nowner: me",
            "Gets a job.\nplan:\n steps: 3\nowner: me",
        ),
        (
            "Gets a job.\nExample: [\n  {\"at\": \"9:30\"}\n]",
            "Gets a job.\nExample: [\n  {\"at\": \"9:30\"}\n]",
        ),
    ] {
        assert_eq!(shortened(tool("job", text, "")).description.unwrap(), kept);
    }
}

#[test]
fn a_docstring_moves_to_the_parameters() {
    let integer = || json!({"type": "integer"});
    let properties = json!({"name": {"type": "string"}, "count": integer(), "mode": {"description": "Upper case"}});
    for arguments in [
        "Args:\n    name (str): The name.\n    count (int, optional): 0 = all,\n        -1 = the last.\n    \
         mode: One of:\n        - A\n        - B\n    ctx: The context",
        "Parameters:\n- name: The name.\n- `count`: 0 = all, -1 = the last.\n- mode: One of:\n  - A\n  - B",
        ":param name: The name.\n:param count: 0 = all, -1 = the last.\n:param mode: One of:\n  - A\n  - B",
    ] {
        let text = format!("Trims a list.\n\n{arguments}");
        let after = shortened(taking("trim", &text, properties.clone()));
        assert_eq!(after.description.as_deref(), Some("Trims a list."));
        assert_eq!(
            ["name", "count", "mode"].map(|name| text_of(&after, name)),
            [
                "",
                "0 = all, -1 = the last.",
                "Upper case.\nOne of:\n - A\n - B"
            ]
        );
    }
}

#[test]
fn a_docstring_stays_where_the_schema_cannot_take_it() {
    let text = "Trims a list.\nArgs:\ncount: 0 = all";
    for schema in [
        r##"{"properties":{"count":{"$ref":"#/$defs/n"},"b":{"$ref":"#/$defs/n"}},"$defs":{"n":{}}}"##,
        r##"{"properties":{"count":{},"other":{"$ref":"#/properties/count"}}}"##,
        r#"{"properties":{"size":{}}}"#,
    ] {
        assert_eq!(
            shortened(tool("trim", text, schema)).description.unwrap(),
            text
        );
    }
}

#[test]
fn grammars_and_prohibitions_stay_word_for_word() {
    let exact = [
        "**NEVER** edit the `lock_file` (optional), because the build reads it.",
        "Patch := Begin { the Hunk } End\nHunk := \"@@\" a Line",
        "*** Begin Patch\n-  the old line\n+  the new line\n*** End Patch",
        "```json\n{\"path\": \"a\"}\n```",
    ];
    let [rule, grammar, patch, sample] = exact;
    let text =
        format!("Edits a file. It is handy. {rule}\n\n{grammar}\n\n{patch}\n\nExample:\n{sample}");
    let tools = [taking("edit", &text, json!({"path": {}}))];
    let recipe = recipe(Some((ToolLevel::Essential, ParameterLevel::Explicit)));
    for is_core in [true, false] {
        let core = [is_core];
        let mut steps = Compressor::new(&tools, &core, &recipe).compress(0).steps;
        let after = steps.pop().unwrap().1.description.unwrap();
        assert_eq!(
            exact.map(|it| after.contains(it)),
            [true, true, true, is_core]
        );
        assert_eq!(after.contains("handy"), is_core);
    }
}

#[test]
fn a_title_stays_if_it_is_the_only_documentation() {
    let properties = json!({
        "bed_id": {"title": "Bed Id"},
        "t": {"title": "Time in seconds"},
        "size": {"title": "How big", "description": "S or M, by how big it is"},
        "mode": {"oneOf": [{"const": 1, "title": "Night"}, {"const": "day", "title": "Day"}]},
        "place": {"title": "PlaceModel", "properties": {}},
    });
    let tools = [taking("water", "Waters.", properties)];
    let low = compressed(&tools, &recipe(None)).remove(0);
    let kept = ["Time in seconds", "Night"];
    let titles = [kept.as_slice(), &["Bed Id", "How big", "Day", "PlaceModel"]].concat();
    for text in [low.parameters.clone().unwrap(), signature(&low)] {
        let found: Vec<_> = titles
            .iter()
            .copied()
            .filter(|it| text.contains(it))
            .collect();
        assert_eq!(found, kept, "{text}");
    }
    let bare = recipe(Some((ToolLevel::None, ParameterLevel::Remove)));
    assert!(
        !compressed(&tools, &bare)[0]
            .parameters
            .as_ref()
            .unwrap()
            .contains("title")
    );
}

#[test]
fn the_canonical_form_keeps_rules_and_effects() {
    let hardest = recipe(Some((ToolLevel::Essential, ParameterLevel::Explicit)));
    let properties = json!({
        "tags": {"type": "array", "description": "Tags of the album. Replaces the old tags."},
        "state": {"type": "string", "description": "The state (e.g. 'open', 'shut')"},
    });
    let text = "Edits an album. Confirm with the user. Do not touch the cover.";
    let after = compressed(&[taking("edit_album", text, properties)], &hardest);
    assert_eq!(
        signatures(&[&after[0]]).tools[0],
        "edit_album(tags?: any[] /* Replaces the old tags */, state? /* The state (e.g. 'open', 'shut') */) \
         // Confirm with the user. Do not touch the cover"
    );
}
