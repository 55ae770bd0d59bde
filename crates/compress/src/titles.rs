//! Tells a `title` that documents a parameter from one that a schema generator made of its name.

use std::collections::HashSet;

use crate::cuts::Cuts;
use crate::json::Object;
use crate::text::words;
use crate::{Reason, schema};

/// The title of `node`, if it says what neither its name nor its description does.
pub fn telling<'n>(node: &'n Object, name: &str) -> Option<&'n str> {
    let title = node.text("title")?.trim();
    let letters = |text: &str| -> String {
        let letters = text.chars().filter(|c| c.is_alphanumeric());
        letters.flat_map(char::to_lowercase).collect()
    };
    let spelled = letters(title);
    if letters(name).contains(&spelled) {
        return None;
    }
    if let Some(description) = node.text("description") {
        let said: HashSet<String> = words::stems(name)
            .chain(words::stems(description))
            .collect();
        if words::stems(title).all(|word| said.contains(&word)) {
            return None;
        }
    }
    if let Some(value) = node.get("const") {
        return (letters(&value.to_string()) != spelled).then_some(title);
    }
    // A generator names an object or an enum after its class.
    let is_class = (node.has("properties") || node.has("enum"))
        && title
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b == b'_');
    (!is_class).then_some(title)
}

/// Removes the root's title, and each title inside that is not [`telling`].
pub fn remove_idle(root: &mut Object, cuts: &mut Cuts) {
    remove(root, cuts);
    remove_inside(root, "", cuts);
}

fn remove_inside(node: &mut Object, name: &str, cuts: &mut Cuts) {
    schema::children_mut(node, |step, child| {
        let name = step.name.map_or(name, schema::clipped);
        cuts.within(step.name, |cuts| {
            if telling(child, name).is_none() {
                remove(child, cuts);
            }
            remove_inside(child, name, cuts);
        });
    });
}

fn remove(node: &mut Object, cuts: &mut Cuts) {
    if let Some(title) = node.text("title") {
        cuts.add(title, Reason::Title);
        node.remove("title");
    }
}
