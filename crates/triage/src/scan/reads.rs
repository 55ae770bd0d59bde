//! Checks the files that a command reads, once every directory that it may be in is known.

use std::path::Path;

use super::{Access, Finding, Scan, WORK_BUDGET, WORK_PER_WORD};
use crate::arg::{LISTED, UNKNOWN, VETTED, quoted};
use crate::disk::Shown;
use crate::search::{Files, Search, WHOLE_TREE};
use crate::secrets::Match;

impl Scan<'_> {
    pub(crate) fn finish(mut self) -> Finding {
        let mut budget = 4 * WORK_BUDGET;
        let mut computed = false;
        for (path, access) in std::mem::take(&mut self.reads) {
            for full in self.resolve(&path) {
                budget = budget.saturating_sub(full.len() + WORK_PER_WORD);
                if budget == 0 {
                    self.veto("it is too complex to check");
                    return self.finding;
                }
                computed |= full.contains([UNKNOWN, LISTED, VETTED]);
                self.check_read(&path, &full, access);
            }
            if access == Access::Print && !path.contains(LISTED) {
                self.searches.push(Search {
                    roots: vec![path],
                    ..Search::default()
                });
            }
        }
        for search in std::mem::take(&mut self.searches) {
            self.check_search(search);
        }
        if let Some(name) = computed.then(|| self.mentioned_secret()).flatten() {
            self.secret(&name);
        }
        let is_private = |name: &&String| self.resolve(name).iter().any(|it| self.is_private(it));
        if let Some(name) = self.listed.iter().filter(|_| computed).find(is_private) {
            self.unproven(format!("{} may hold a program's login", quoted(name)));
        }
        self.finding
    }

    fn check_read(&mut self, written: &str, path: &str, access: Access) {
        let known = known_part(path);
        let found = self.secrets.matches(&known);
        if found == Match::Named || (access == Access::Recurse && self.secrets.lie_under(&known)) {
            self.secret(&quoted(written));
        } else if ["/dev/tcp/", "/dev/udp/", "/inet/", "/inet4/", "/inet6/"]
            .iter()
            .any(|net| known.starts_with(net))
        {
            self.veto(format!("{} opens a network connection", quoted(written)));
        } else if path.contains(UNKNOWN)
            || (access == Access::Print && (found == Match::Possible || path.contains(LISTED)))
        {
            self.unproven(format!("cannot tell which files {} names", quoted(written)));
        } else if self.is_private(path) {
            self.unproven(format!("{} may hold a program's login", quoted(written)));
        }
    }

    fn is_private(&self, path: &str) -> bool {
        self.secrets
            .is_private(&known_part(path), &self.directories[0])
    }

    fn check_search(&mut self, mut search: Search) {
        let has_mark = |mark| search.roots.iter().any(|it| it.contains(mark));
        let is_narrowed = !has_mark(LISTED) && has_mark(VETTED) && !self.listed_names.is_empty();
        if is_narrowed && search.depth == 0 {
            search.names.included.clone_from(&self.listed_names);
        }
        if is_narrowed || has_mark(LISTED) {
            search.roots.extend_from_slice(&self.listed);
            (search.depth, search.files) = (WHOLE_TREE, Files::All);
        }
        for written in &search.roots {
            // As in `$(git rev-parse --show-toplevel)`.
            let is_top = written.chars().eq([VETTED]) && search.depth == WHOLE_TREE;
            let root = if is_top {
                self.repository()
            } else {
                known_part(written)
            };
            for path in self.resolve(&root) {
                match self.disk.as_ref().map(|disk| disk.look(&path, &search)) {
                    Some(Shown::NoSecret) => {}
                    Some(Shown::Secret(file)) => self.secret(&quoted_end(&file)),
                    Some(Shown::Doubtful(file)) => {
                        self.unproven(format!("it may show {}", quoted_end(&file)))
                    }
                    None if !may_be_project(&root) => {}
                    Some(Shown::Unknown) | None => self.check_unseen(written, &search),
                }
            }
        }
    }

    /// A project whose files cannot be looked at is taken to have a `.env` file.
    fn check_unseen(&mut self, written: &str, search: &Search) {
        let reaches_it = search.depth == WHOLE_TREE
            && search.files == Files::All
            && search.names.admits_file(".env");
        if reaches_it && search.lines.could_be_settings() && self.could_be_secret(".env") {
            self.veto(format!(
                "it may show a secret in a `.env` file under {}",
                quoted(written)
            ));
        }
    }

    fn mentioned_secret(&self) -> Option<String> {
        let named = self
            .mentions
            .iter()
            .find(|name| self.secrets.matches(&known_part(name)) == Match::Named);
        let above = |name: &&String| {
            self.resolve(name)
                .iter()
                .any(|path| self.secrets.lie_under(&known_part(path)))
        };
        named
            .or_else(|| self.listed.iter().find(above))
            .map(|name| quoted(name))
    }
}

/// Whether a path could be a project's top, rather than a file or a directory inside this project.
fn may_be_project(path: &str) -> bool {
    let is_inside = !path.starts_with(['/', '~'])
        && !path.contains("..")
        && !path.trim_matches(['.', '/']).is_empty();
    !is_inside && Path::new(path).extension().is_none()
}

/// A file's name, after that of its directory.
fn quoted_end(file: &Path) -> String {
    let above = file.ancestors().nth(2).unwrap_or(Path::new(""));
    quoted(&file.strip_prefix(above).unwrap_or(file).to_string_lossy())
}

/// An expansion can be empty, which leaves the text around it.
fn known_part(path: &str) -> String {
    path.replace([UNKNOWN, LISTED, VETTED], "")
}
